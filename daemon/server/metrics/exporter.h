#pragma once

#include <memory>
#include <string>

#include "daemon/server/metrics/collector.h"

namespace tempod::inline server {

// Serves http://ADDRESS/metrics, or nothing if `address` is empty. The port stays open until the
// process ends, but `source` is not called once this is destroyed.
class Exporter {
 public:
  Exporter(const std::string& address, StatusSource source);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  ~Exporter() { collector_->close(); }

 private:
  const std::shared_ptr<Collector> collector_;
};

}  // namespace tempod::inline server
