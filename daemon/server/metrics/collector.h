// Keeps the cost of scrapes bounded, however many come.
#pragma once

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <chrono>
#include <functional>
#include <mutex>

#include "proto/tempod.pb.h"

namespace tempod::inline server {

using StatusSource = std::function<v1::Status(const v1::StatusRequest&)>;

class Collector : public prometheus::Collectable {
 public:
  struct Pace {
    std::chrono::milliseconds status_life;  // the source is asked no more often than this
    std::chrono::milliseconds scrape_gap;   // a scrape that comes sooner waits for its turn
  };

  Collector(StatusSource source, Pace pace) : source_(std::move(source)), pace_(pace) {}

  std::vector<prometheus::MetricFamily> Collect() const override;
  // Once it returns, the source is not called again, and scrapes get nothing.
  void close();

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  TimePoint take_turn() const;

  mutable std::mutex mutex_;
  StatusSource source_;
  const Pace pace_;
  mutable TimePoint next_turn_, stale_from_;
  mutable std::vector<prometheus::MetricFamily> families_;
};

}  // namespace tempod::inline server
