// An A/B test in one group: two policies alternate in short periods (tempod.proto's Spell), and
// this measures the step times of each period. tempoctl does the statistics. The group's lock
// guards it.
#pragma once

#include <deque>
#include <map>
#include <random>

#include "daemon/server/core/group_tables.h"

namespace tempod::inline server {

// Receives the finished periods. It is called under the group's lock, so no call may wait.
class PeriodSink {
 public:
  virtual ~PeriodSink() = default;
  // Returns false if the receiver has fallen far behind.
  virtual bool on_period(const v1::Spell& period) = 0;
  virtual void on_abort(const std::string& reason) = 0;
};

class Experiment {
 public:
  // Refuses a bad request, and a group that is frozen or not on.
  Experiment(const v1::ExperimentRequest& request, const Hello& group, GroupTables& tables,
             PeriodSink& sink);
  Experiment(const Experiment&) = delete;
  ~Experiment();

  PeriodSink& sink() const { return sink_; }
  bool has(Policy policy) const { return policies_[0] == policy || policies_[1] == policy; }
  Clock::time_point period_end() const { return period_end_; }
  // A step counts once this many `reporters` have timed it.
  void on_time(const StepTime& time, int reporters);
  // Begins a period when one is due, and reports the complete ones. Returns false if the sink has
  // fallen behind.
  bool advance(Clock::time_point now);

 private:
  struct OpenStep {
    int reports = 0;
    std::uint64_t slowest_ns = 0;
  };
  struct Sums {
    std::int64_t steps = 0;
    double nanoseconds = 0;
    double group_tokens = 0;
  };
  struct Period {
    std::int64_t pair;
    bool second;                                  // whether it runs policies_[1]
    std::uint64_t first_version;                  // of the tables that it serves
    std::map<std::uint64_t, OpenStep> open = {};  // by step
    std::map<int, Sums> sums = {};                // by size class
    v1::GroupStatus tables = {};                  // at its end, for their modelled times
  };

  void begin_period(Clock::time_point now);
  bool report(const Period& period) const;

  const Hello& group_;
  GroupTables& tables_;
  PeriodSink& sink_;
  const std::array<Policy, 2> policies_;
  const std::chrono::milliseconds period_length_;
  std::mt19937_64 random_;
  bool second_goes_first_;  // in this pair
  std::int64_t periods_begun_ = 0;
  Clock::time_point period_end_;
  // The current period is last. Earlier ones still wait for the times of their last steps: dropping
  // those would mostly drop slow steps, and bias the result.
  std::deque<Period> periods_;
};

}  // namespace tempod::inline server
