#include "daemon/server/metrics/collector.h"

#include <spdlog/spdlog.h>

#include <thread>
#include <utility>

#include "daemon/server/metrics/families.h"

namespace tempod::inline server {

using std::chrono::steady_clock;

Collector::TimePoint Collector::take_turn() const {
  const std::lock_guard lock(mutex_);
  const TimePoint turn = std::max(next_turn_, steady_clock::now());
  next_turn_ = turn + pace_.scrape_gap;
  return turn;
}

std::vector<prometheus::MetricFamily> Collector::Collect() const {
  std::this_thread::sleep_until(take_turn());
  const std::lock_guard lock(mutex_);
  if (!source_) return {};
  if (steady_clock::now() >= stale_from_) {
    families_.clear();
    try {
      v1::StatusRequest request;
      request.set_with_model(true);
      families_ = metric_families(source_(request));
    } catch (const std::exception& error) {
      // The web server is C, and an exception that reached it would end the process.
      spdlog::error("a scrape gets no metrics: {}", error.what());
    }
    stale_from_ = steady_clock::now() + pace_.status_life;
  }
  return families_;
}

void Collector::close() {
  const std::lock_guard lock(mutex_);
  source_ = nullptr;
}

}  // namespace tempod::inline server
