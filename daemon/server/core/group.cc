#include "daemon/server/core/group.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "daemon/formats/output_file.h"
#include "daemon/formats/profile_json.h"
#include "daemon/server/core/health.h"
#include "proto/grpc/convert.h"

namespace tempod {
namespace {

constexpr std::chrono::seconds kIdleAfter{2};
constexpr std::chrono::milliseconds kSlowStep{100};
// A rank lags once both have passed: time alone would blame one that has merely been idle.
constexpr std::chrono::seconds kLagTime{1};
constexpr std::size_t kMaxTaps = 4;

int lag_steps(const GroupShape& shape) {
  return shape.ranks_per_reporter > 1 ? 2 * kMaxExchangeEvery : 8;
}

void fill(v1::Placement& message, int layer, const Placement& placement) {
  message.set_layer(layer);
  message.mutable_phy2log()->Add(placement.phy2log().begin(), placement.phy2log().end());
}

std::string text_of(const GroupShape& shape) {
  return fmt::format(
      "{} ranks, {} a node, {} a source, {} a reporter, {} layers, {} experts, {} slots, {} "
      "micro-batches, {}",
      shape.ranks, shape.ranks_per_node, shape.ranks_per_source, shape.ranks_per_reporter,
      shape.layers, shape.experts, shape.slots, shape.micro_batches,
      name_of(policy_of(shape.baseline)));
}

}  // namespace

Group::Group(const Hello& first, std::shared_ptr<const GroupCosts> costs, double node_bytes_per_s,
             SolverPool& pool)
    : first_(first),
      shape_(first.shape),
      tables_(std::make_shared<TableBoard>(shape_, std::move(costs), pool)),
      seats_(shape_.ranks),
      votes_(shape_.layers, PlacementVote(shape_)),
      sampler_(shape_, node_bytes_per_s),
      assembler_(shape_, [this](const WholeStep& step) { record(step); }),
      traffic_(shape_, /*fades=*/true) {}

void Group::join(const Hello& hello, std::string transport) {
  if (hello.shape != shape_) {
    refuse("its shape (", text_of(hello.shape), ") is not its group's (", text_of(shape_),
           "); give each group its own name");
  }
  const std::lock_guard lock(mutex_);
  if (seats_[hello.rank]) {
    refuse("that rank is already connected; give each start of an engine its own launch id");
  }
  seats_[hello.rank] = Seat{std::move(transport)};
  assembler_.set_live(hello.rank, true);
}

void Group::leave(int rank) {
  const std::lock_guard lock(mutex_);
  seats_[rank].reset();
  assembler_.set_live(rank, false);
  for (int layer = 0; layer < shape_.layers; ++layer) {
    votes_[layer].withdraw(rank);
    follow_vote(layer);
  }
  if (is_empty()) std::ranges::for_each(taps_, &Tap::on_end);
  last_leave_ = Clock::now();
}

void Group::on_placement(int rank, int layer, std::span<const std::int32_t> phy2log) {
  require_range("a placement's layer", layer, 0, shape_.layers - 1);
  const std::lock_guard lock(mutex_);
  votes_[layer].cast(rank, phy2log);
  follow_vote(layer);
}

void Group::follow_vote(int layer) {
  const auto& winner = votes_[layer].winner();
  if (!tables_->set_placement(layer, winner) || taps_.empty()) return;
  v1::Recorded entry;
  fill(*entry.mutable_placement(), layer, *winner);
  for (Tap* tap : taps_) tap->on_entry(entry);
}

void Group::on_step(int rank, const StepReport& step, std::size_t network_bytes) {
  const std::lock_guard lock(mutex_);
  last_report_ = Clock::now();
  if (!sampler_.admit(rank, step.step, network_bytes)) return;
  assembler_.add(rank, step, last_report_);
  Seat& seat = *seats_[rank];
  ++seat.steps;
  if (seat.ack.version < published_ && seat.steps_behind < lag_steps(shape_) &&
      seat.steps_behind++ == 0) {
    seat.behind_since = last_report_;
  }
}

void Group::on_ack(int rank, const Ack& ack) {
  require_range("layers_on_table", static_cast<long long>(ack.layers_on_table), 0, shape_.layers);
  const std::lock_guard lock(mutex_);
  Seat& seat = *seats_[rank];
  if (ack.version > seat.ack.version) seat.steps_behind = 0;
  seat.ack = ack;
}

void Group::record(const WholeStep& step) {
  traffic_.record(step);
  tables_->record(step);
  if (taps_.empty()) return;
  v1::Recorded entry;
  entry.mutable_step()->set_group_tokens(step.group_tokens);
  entry.mutable_step()->set_ranks(step.ranks);
  entry.mutable_step()->mutable_counts()->Add(step.counts.begin(), step.counts.end());
  for (Tap* tap : taps_) tap->on_entry(entry);
}

std::uint64_t Group::advance(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  assembler_.expire(now);
  sampler_.adjust(now);
  return published_ = tables_->publish();
}

std::uint32_t Group::sample_every() const {
  const std::lock_guard lock(mutex_);
  return sampler_.asked();
}

bool Group::is_blind() const {
  const std::lock_guard lock(mutex_);
  return assembler_.is_blind();
}

std::optional<Clock::time_point> Group::empty_since() const {
  const std::lock_guard lock(mutex_);
  return is_empty() ? std::optional(last_leave_) : std::nullopt;
}

bool Group::is_empty() const {
  return std::ranges::none_of(seats_, &std::optional<Seat>::has_value);
}

Clock::time_point Group::last_report() const {
  const std::lock_guard lock(mutex_);
  return last_report_;
}

v1::Snapshot Group::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_locked();
}

v1::Snapshot Group::snapshot_locked() const {
  v1::Snapshot snapshot;
  *snapshot.mutable_group() = to_proto(first_);
  const auto costs = tables_->costs();
  snapshot.set_profile_json(json_text(profile_to_json(costs->choice.profile)));
  snapshot.mutable_speeds()->Add(costs->speeds.begin(), costs->speeds.end());
  for (int layer = 0; layer < shape_.layers; ++layer) {
    if (const auto& winner = votes_[layer].winner())
      fill(*snapshot.add_placements(), layer, *winner);
  }
  traffic_.describe_recent(snapshot);
  return snapshot;
}

void Group::add_tap(Tap& tap) {
  const std::lock_guard lock(mutex_);
  if (taps_.size() == kMaxTaps) refuse(kMaxTaps, " recordings of the group are running; stop one");
  v1::Recorded entry;
  *entry.mutable_snapshot() = snapshot_locked();
  taps_.push_back(&tap);
  tap.on_entry(entry);
  if (is_empty()) tap.on_end();
}

void Group::remove_tap(Tap& tap) {
  const std::lock_guard lock(mutex_);
  std::erase(taps_, &tap);
}

void Group::describe(v1::GroupStatus& status, bool with_counts) const {
  status.set_name(first_.group);
  status.set_launch(first_.launch);
  status.set_baseline(std::string(name_of(policy_of(shape_.baseline))));
  status.set_ranks(shape_.ranks);
  status.set_ranks_per_source(shape_.ranks_per_source);
  status.set_layers(shape_.layers);
  status.set_experts(shape_.experts);
  status.set_slots(shape_.slots);
  const auto costs = tables_->costs();
  status.mutable_profile()->set_name(costs->choice.profile.name);
  status.mutable_profile()->set_origin(std::string(name_of(costs->choice.profile.origin)));
  status.mutable_profile()->set_warning(costs->choice.warning);

  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  status.set_steps_recorded(static_cast<double>(traffic_.steps()));
  status.set_steps_dropped(static_cast<double>(assembler_.dropped()));
  status.set_sample_every(static_cast<int>(sampler_.asked()));
  for (int layer = 0; layer < shape_.layers; ++layer) {
    if (votes_[layer].winner() && traffic_.is_silent(layer)) {
      status.add_silent_layers(layer);
    }
  }
  Symptoms symptoms{.tables = tables_->describe(status),
                    .stepping = now - last_report_ < kIdleAfter + sampler_.asked() * kSlowStep,
                    .dropping = assembler_.trouble(),
                    .lagging_rank = {}};
  for (int rank = 0; rank < shape_.ranks; ++rank) {
    if (!seats_[rank]) continue;
    const Seat& seat = *seats_[rank];
    v1::RankStatus& shown = *status.add_connected();
    shown.set_rank(rank);
    shown.set_speaks_for(shape_.ranks_behind(rank));
    status.set_ranks_connected(status.ranks_connected() + shown.speaks_for());
    shown.set_transport(seat.transport);
    shown.set_steps(static_cast<double>(seat.steps));
    shown.set_applied_version(static_cast<double>(seat.ack.version));
    shown.set_layers_on_table(static_cast<int>(seat.ack.layers_on_table));
    if (seat.steps_behind == lag_steps(shape_) && now - seat.behind_since > kLagTime) {
      symptoms.lagging_rank = rank;
    }
  }
  if (with_counts) traffic_.describe_totals(status);
  diagnose(status, symptoms);
}

}  // namespace tempod
