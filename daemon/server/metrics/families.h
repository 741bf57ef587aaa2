// tempod's status as Prometheus metrics. docs/monitoring.md lists them; their names are frozen.
#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "proto/tempod.pb.h"

namespace tempod::inline server {

// A launch id would make new series at each start of an engine, so a group's name has one launch
// shown. What is not known yet, such as the gain before the first table, has no sample.
std::vector<prometheus::MetricFamily> metric_families(const v1::Status& status);

}  // namespace tempod::inline server
