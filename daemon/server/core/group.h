// One launch of one set of expert-parallel ranks. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/recording/traffic.h"
#include "daemon/server/core/placement_vote.h"
#include "daemon/server/core/step_assembler.h"
#include "daemon/server/core/step_sampler.h"
#include "daemon/server/core/table_board.h"
#include "daemon/server/core/tap.h"

namespace tempod {

class Group {
 public:
  Group(const Hello& first, std::shared_ptr<const GroupCosts> costs, double node_bytes_per_s,
        SolverPool& pool);

  const Hello& first() const { return first_; }
  TableBoard& tables() { return *tables_; }

  // Refuses a rank whose shape is not the group's, or whose number is taken.
  void join(const Hello& hello, std::string transport);
  void leave(int rank);

  // These refuse bad input, and then change nothing.
  void on_placement(int rank, int layer, std::span<const std::int32_t> phy2log);
  void on_step(int rank, const StepReport& step, std::size_t network_bytes);
  void on_ack(int rank, const Ack& ack);

  // Drops overdue steps and gives changed tables a version, which it returns.
  std::uint64_t advance(Clock::time_point now);
  std::uint32_t sample_every() const;
  // Whether it serves traffic that its tables have long not been checked against.
  bool is_blind() const;
  // When its last rank left, if none is connected.
  std::optional<Clock::time_point> empty_since() const;
  void describe(v1::GroupStatus& status, bool with_counts) const;
  v1::Snapshot snapshot() const;
  Clock::time_point last_report() const;

  // The tap gets a snapshot at once. Refuses one too many.
  void add_tap(Tap& tap);
  void remove_tap(Tap& tap);

 private:
  struct Seat {
    std::string transport;
    std::int64_t steps = 0;
    Ack ack = {};
    // Steps that it has reported while it lacked the newest tables, and since when.
    int steps_behind = 0;
    Clock::time_point behind_since = {};
  };

  void record(const WholeStep& step);
  void follow_vote(int layer);
  v1::Snapshot snapshot_locked() const;
  bool is_empty() const;

  const Hello first_;
  const GroupShape shape_;
  const std::shared_ptr<TableBoard> tables_;

  mutable std::mutex mutex_;
  std::vector<std::optional<Seat>> seats_;  // [ranks]
  std::vector<PlacementVote> votes_;        // [layers]
  StepSampler sampler_;
  StepAssembler assembler_;
  GroupTraffic traffic_;
  std::vector<Tap*> taps_;
  std::uint64_t published_ = 0;
  Clock::time_point last_report_;
  Clock::time_point last_leave_;
};

}  // namespace tempod
