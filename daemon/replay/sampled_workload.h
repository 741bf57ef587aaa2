// Workloads known only by their totals. Every token is drawn afresh and by itself, so batches vary
// by chance alone and never drift.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/replay/workload.h"

namespace tempod {

// `totals` is [layers][experts]. `origin` opens the description.
std::unique_ptr<Workload> sampled_workload(std::vector<std::vector<double>> totals, int top_k,
                                           BatchShape batch, const std::string& origin);

// Seeded totals of DeepSeek-V3's shape: 58 layers of 256 experts.
std::vector<std::vector<double>> synthetic_totals();

}  // namespace tempod
