// Lets two policies take turns in one group, and measures the steps of each turn. tempoctl does the
// statistics. The group's lock guards it.
#pragma once

#include <deque>
#include <map>
#include <random>

#include "daemon/server/core/table_board.h"

namespace tempod::inline server {

// It is called under the group's lock, so no call may wait.
class SpellReader {
 public:
  virtual ~SpellReader() = default;
  // False if it has fallen far behind.
  virtual bool on_spell(const v1::Spell& spell) = 0;
  virtual void on_abort(const std::string& reason) = 0;
};

class Experiment {
 public:
  // Refuses a bad request, and a group that is frozen or not on.
  Experiment(const v1::ExperimentRequest& request, const Hello& group, TableBoard& tables,
             SpellReader& reader);
  Experiment(const Experiment&) = delete;
  ~Experiment();

  SpellReader& reader() const { return reader_; }
  bool has(Policy policy) const { return policies_[0] == policy || policies_[1] == policy; }
  Clock::time_point turn_end() const { return turn_end_; }
  // A step counts once this many `reporters` have timed it.
  void on_time(const StepTime& time, int reporters);
  // Begins a spell when one is due, and reports those that are whole. False if nobody reads them.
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
  struct Spell {
    std::int64_t pair;
    bool second;
    std::uint64_t first_version;
    std::map<std::uint64_t, OpenStep> open = {};  // by step
    std::map<int, Sums> sums = {};                // by size class
    v1::GroupStatus tables = {};                  // at its end, for their modelled times
  };

  void begin_spell(Clock::time_point now);
  bool report(const Spell& spell) const;

  const Hello& group_;
  TableBoard& tables_;
  SpellReader& reader_;
  const std::array<Policy, 2> policies_;
  const std::chrono::milliseconds spell_length_;
  std::mt19937_64 random_;
  bool second_leads_;  // in this pair
  std::int64_t begun_ = 0;
  Clock::time_point turn_end_;
  // The one whose turn it is, last. Those before it still await the times of their last steps:
  // to drop these would drop the slowest steps most often.
  std::deque<Spell> spells_;
};

}  // namespace tempod::inline server
