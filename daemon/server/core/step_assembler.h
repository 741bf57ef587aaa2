// Adds up the ranks' counts for each step. Steps are kept apart because the cost is not linear: a
// sum over several says little about one.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "daemon/model/whole_step.h"
#include "proto/rules/messages.h"

namespace tempod::inline server {

class StepAssembler {
 public:
  static constexpr std::chrono::seconds kDeadline{1};
  static constexpr std::size_t kMaxOpenSteps = 32;
  // More steps than are dropped before a dead rank's session times out.
  static constexpr int kLostTrackAfterSteps = 2048;

  // The most that its open steps hold. A large group has fewer of them.
  static std::int64_t most_bytes(const GroupShape& shape);

  StepAssembler(const GroupShape& shape, std::function<void(const WholeStep&)> on_whole);

  // A step is whole when every live rank has reported it.
  void set_live(int rank, bool live);
  // Refuses counts of the wrong size, or larger than any batch.
  void add(int rank, const StepReport& report, Clock::time_point now);
  // Drops the steps that are past their deadline.
  void expire(Clock::time_point now);

  std::int64_t dropped() const { return dropped_; }
  // Why steps are being dropped, if the last few all were; else empty.
  std::string drop_reason() const;
  // Whether so many steps in a row were dropped that the current traffic is unknown.
  bool has_lost_track() const { return dropped_in_a_row_ >= kLostTrackAfterSteps; }

 private:
  struct OpenStep {
    std::uint64_t step;
    Clock::time_point deadline;
    std::vector<bool> reported;  // [ranks]
    bool sizes_differ;           // the ranks disagree on its size class
    WholeStep sum;
  };
  using Steps = std::list<OpenStep>;

  void validate(const StepReport& report) const;
  Steps::iterator open(const StepReport& report, Clock::time_point now);
  int first_missing_rank(const OpenStep& step) const;
  void close_if_whole(Steps::iterator step);
  void drop_oldest();
  void drop(Steps::iterator step, std::string cause);

  const GroupShape shape_;
  const std::function<void(const WholeStep&)> on_whole_;
  std::vector<bool> live_;
  Steps open_;  // oldest first
  std::int64_t dropped_ = 0;
  int dropped_in_a_row_ = 0;
  std::string last_cause_;
};

}  // namespace tempod::inline server
