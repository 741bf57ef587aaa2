// One launch of one set of expert-parallel ranks. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/formats/recording/group_traffic.h"
#include "daemon/server/core/access.h"
#include "daemon/server/core/experiment.h"
#include "daemon/server/core/health.h"
#include "daemon/server/core/placement_vote.h"
#include "daemon/server/core/step_assembler.h"
#include "daemon/server/core/step_sampler.h"
#include "daemon/server/core/table_board.h"
#include "daemon/server/core/tap.h"

namespace tempod::inline server {

class Group {
 public:
  Group(const Hello& first, std::shared_ptr<const GroupCosts> costs, double node_bytes_per_s,
        SolverPool& pool);

  const Hello& first() const { return first_; }
  TableBoard& tables() { return *tables_; }

  Owners owners() const;
  // A change ends an experiment.
  void steer(const Steering& steering);

  // Refuses a rank whose shape is not the group's, or whose number is taken.
  void join(const Hello& hello, const Caller& caller, std::string transport);
  void leave(int rank);

  // These refuse bad input, and then change nothing.
  void on_placement(int rank, int layer, std::span<const std::int32_t> phy2log);
  void on_step(int rank, const StepReport& step, std::size_t network_bytes);
  void on_ack(int rank, const Ack& ack);
  void on_time(const StepTime& time);

  // Drops overdue steps and gives changed tables a version, which it returns.
  std::uint64_t advance(Clock::time_point now);
  // When its experiment's next spell is due. Without one, that is in the past.
  Clock::time_point next_spell() const;
  // As TableBoard::update_for, with the lease and what the group asks of its ranks.
  TableUpdate update_for(int rank, std::uint64_t since, std::chrono::milliseconds lease) const;
  // One with no rows, for a rank that has `version`.
  TableUpdate renewal(std::uint64_t version, std::chrono::milliseconds lease) const;
  // When its last rank left, if none is connected.
  std::optional<Clock::time_point> empty_since() const;
  void describe(v1::GroupStatus& status, const v1::StatusRequest& request) const;
  v1::Snapshot snapshot() const;
  Clock::time_point last_report() const;

  // The tap gets a snapshot at once. Refuses one too many.
  void add_tap(Tap& tap);
  void remove_tap(Tap& tap);

  // Refuses a second one. It lasts until it is stopped, or the reader is told why it was aborted.
  void start_experiment(const v1::ExperimentRequest& request, SpellReader& reader);
  void stop_experiment(const SpellReader& reader);
  // Its recordings and its experiment.
  void abort_streams(const std::string& reason);

 private:
  struct Seat {
    Hello hello;
    std::string transport;
    std::int64_t steps = 0;
    Ack ack = {};
    // Steps that it has reported while it lacked the newest tables, and since when.
    int steps_behind = 0;
    Clock::time_point behind_since = {};
  };

  TableUpdate with_terms(TableUpdate update, std::chrono::milliseconds lease) const;
  void record(const WholeStep& step);
  void follow_vote(int layer);
  v1::Snapshot snapshot_locked() const;
  bool is_empty() const { return reporters_ == 0; }
  void abort_experiment(const std::string& reason);
  // A rank lags once these steps and some time have passed: time alone would blame an idle one.
  int lag_steps() const { return shape_.ranks_per_reporter > 1 ? 2 * kMaxExchangeEvery : 8; }
  void describe_ranks(v1::GroupStatus& status, Symptoms& symptoms) const;
  void describe_model(v1::GroupStatus& status) const;

  const Hello first_;
  const GroupShape shape_;
  const std::shared_ptr<TableBoard> tables_;

  mutable std::mutex mutex_;
  std::vector<std::optional<Seat>> seats_;  // [ranks]
  int reporters_ = 0;                       // the seats that are taken
  Owners owners_;
  std::vector<std::uint64_t> fallbacks_heard_;  // [ranks]; it outlives a seat
  double fallbacks_ = 0;
  std::vector<PlacementVote> votes_;  // [layers]
  StepSampler sampler_;
  StepAssembler assembler_;
  GroupTraffic traffic_;
  std::vector<Tap*> taps_;
  std::optional<Experiment> experiment_;
  std::uint64_t published_ = 0;
  Clock::time_point last_report_;
  Clock::time_point last_leave_;

  mutable std::mutex model_mutex_;  // never held with another
  mutable v1::Model model_;
  mutable Clock::time_point model_stale_at_;
};

}  // namespace tempod::inline server
