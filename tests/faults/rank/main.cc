// One rank of the fault harness. It steps by the clock through the C ABI, and checks every call
// for a stall and every routed id against its own placement of that moment.
//
//   fault_rank STATE SOCKET GROUP LAUNCH RANK RANKS TRANSPORT RANKS_PER_SOURCE
#include <fcntl.h>
#include <tempod.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>
#include <span>
#include <thread>
#include <vector>

#include "proto/rules/hash.h"
#include "tests/faults/rank/corrupt_segment.h"
#include "tests/faults/rank/stall_detector.h"

namespace tempod::faults {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Row = std::vector<std::int32_t>;

constexpr int kMostStepsBehind = 8;
constexpr int kExchangeEvery = 8;  // the default

// Every expert once; the other slots hold replicas, and a few nothing.
Row placement_of(std::uint32_t seed) {
  std::minstd_rand random(seed);
  Row phy2log(kSlots);
  std::iota(phy2log.begin(), phy2log.begin() + kExperts, 0);
  std::generate(phy2log.begin() + kExperts, phy2log.end(),
                [&] { return static_cast<int>(random() % (kExperts + 1)) - 1; });
  std::shuffle(phy2log.begin(), phy2log.end(), random);
  return phy2log;
}

class Rank {
 public:
  Rank(SharedState& shared, tempod_config config)
      : shared_(shared),
        rank_(config.rank),
        sources_(config.ranks / config.ranks_per_source),
        in_lockstep_(config.ranks_per_source > 1),
        commands_(shared.commands.at(rank_)),
        counters_(shared.counters.at(rank_)) {
    const tempod_collectives collectives{sizeof collectives, this, broadcast, reduce};
    config.collectives = &collectives;
    require(tempod_open(&config, &client_));
  }

  [[noreturn]] void run() {
    std::uint64_t tick = 0;
    for (std::uint64_t played = 0;; ++played) {
      const std::uint64_t now = Clock::now().time_since_epoch() / kStepTime;
      tick = now > tick + kMostStepsBehind ? now + 1 : tick + 1;
      // A follower's pace is its leader's.
      if (!is_follower())
        wait_until(Clock::time_point(static_cast<std::int64_t>(tick) * kStepTime));
      play(in_lockstep_ ? agree_on(read_plan(played)) : read_plan(tick));
    }
  }

 private:
  static void require(tempod_result result) {
    if (result == TEMPOD_OK) return;
    throw std::runtime_error(std::string("a call failed: ") + tempod_last_error());
  }

  static int broadcast(void* context, void* buffer, std::size_t bytes, void*) {
    return static_cast<Rank*>(context)->transfer(
        0, buffer, bytes, [&](const std::int32_t* sent) { std::memcpy(buffer, sent, bytes); });
  }

  static int reduce(void* context, std::int32_t* buffer, std::size_t count, void*) {
    return static_cast<Rank*>(context)->transfer(
        1, buffer, count * sizeof *buffer, [&](const std::int32_t* sent) {
          std::transform(buffer, buffer + count, sent, buffer, std::plus());
        });
  }

  template <typename Receive>
  int transfer(int sender, const void* buffer, std::size_t bytes, Receive receive) {
    auto& staging = shared_.collective.buffer;
    if (bytes > sizeof staging) return 1;
    stalls_.exclude([&] {
      if (rank_ == sender) std::memcpy(staging.data(), buffer, bytes);
      barrier_wait();
      if (rank_ != sender) receive(staging.data());
      barrier_wait();
    });
    return 0;
  }

  bool is_follower() const { return in_lockstep_ && rank_ > 0; }

  void barrier_wait() { ::pthread_barrier_wait(&shared_.collective.barrier); }

  StepPlan read_plan(std::uint64_t step) const {
    StepPlan plan{.step = step, .rebalances = shared_.rebalances, .ids_differ = shared_.ids_differ};
    std::ranges::copy(shared_.placement_seeds, plan.placement_seeds.begin());
    return plan;
  }

  StepPlan agree_on(const StepPlan& own) {
    if (rank_ == 0) shared_.collective.plan = own;
    barrier_wait();
    return shared_.collective.plan;
  }

  void wait_until(Clock::time_point next_step) {
    while (shared_.acts_between_steps && Clock::now() + 1ms < next_step) {
      const StepPlan plan = read_plan(0);
      for (int layer = 0; layer < kLayers && !in_lockstep_; ++layer) place(layer, plan);
      write_garbage();
      std::this_thread::sleep_for(1ms);
    }
    std::this_thread::sleep_until(next_step);
  }

  void write_garbage() {
    const Garbage target = commands_.garbage;
    if (target == Garbage::kNone) return;
    const std::uint32_t seed = commands_.garbage_seed;
    if (std::exchange(garbage_seed_, seed) != seed) garbage_random_.seed(seed);
    counters_.corruptions += corrupt_segment(target, seed, garbage_random_);
  }

  // Returns whether the placement has changed.
  bool place(int layer, const StepPlan& plan) {
    const std::uint32_t seed = plan.placement_seeds[layer];
    if (std::exchange(seeds_[layer], seed) == seed && !phy2log_[layer].empty()) return false;
    phy2log_[layer] = placement_of(seed);
    stalls_.run("tempod_set_placement", StallDetector::kSharesALock, [&] {
      require(tempod_set_placement(client_, layer, phy2log_[layer].data(), kSlots, nullptr));
    });
    return true;
  }

  // In odd steps a rebalance lands after the step has begun.
  void play(const StepPlan& plan) {
    const int tokens = 32 + static_cast<int>(hash_step(kHashStart, plan.step) % 32);
    std::minstd_rand random(hash_step(plan.step, in_lockstep_ ? 0 : rank_));
    for (int layer = 0; layer < kLayers && plan.step % 2 == 0; ++layer) place(layer, plan);
    stalls_.run("tempod_begin_step", StallDetector::kWaitFree, [&] {
      require(tempod_begin_step(client_, plan.step, sources_ * tokens, nullptr));
      inject_stall_or_crash();
    });
    bool moved = false;
    std::uint64_t digest = kHashStart;
    for (int layer = 0; layer < kLayers; ++layer) {
      moved |= place(layer, plan);
      const Row slots = route(layer, tokens, plan.ids_differ && is_follower(), random);
      for (const int slot : std::span(slots).subspan(plan.ids_differ ? kTopK : 0)) {
        digest = hash_step(digest, slot);
      }
    }
    stalls_.run("tempod_end_step", StallDetector::kWaitFree,
                [&] { require(tempod_end_step(client_, nullptr)); });
    // From the first differing id until the next exchange, a search may harm other tokens too.
    if (plan.ids_differ && latched_by_ == 0)
      latched_by_ = (plan.step / kExchangeEvery + 1) * kExchangeEvery;
    if (in_lockstep_) compare(plan.step < latched_by_ ? 0 : digest, plan.step);

    tempod_stats stats{};
    stats.size = sizeof stats;
    stalls_.run("tempod_get_stats", StallDetector::kSharesALock,
                [&] { require(tempod_get_stats(client_, &stats)); });
    // A follower has no stats, but it has just picked what its leader did.
    const bool on_tables = stats.layers_on_table == kLayers || is_follower();
    counters_.served = on_tables && !moved ? plan.rebalances : 0;
    counters_.same_step = stats.same_step;
    counters_.layers_searched = stats.layers_searched;
    ++counters_.steps;
  }

  Row route(int layer, int tokens, bool ids_differ, std::minstd_rand& random) {
    Row ids(tokens * kTopK), slots(ids.size());
    for (std::int32_t& id : ids) {  // skewed, and a few are -1, as padding is
      const auto first = random() % kExperts;
      id = kExperts - 1 - static_cast<int>(std::max(first, random() % (kExperts + 1)));
    }
    if (ids_differ) ids[0] = (ids[0] + 1) % kExperts;
    tempod_batch batch{};
    batch.size = sizeof batch;
    batch.ids = ids.data();
    batch.slots = slots.data();
    batch.id_bytes = sizeof ids[0];
    batch.tokens = tokens;
    batch.top_k = kTopK;
    stalls_.run("tempod_route", StallDetector::kWaitFree,
                [&] { require(tempod_route(client_, layer, &batch, nullptr)); });
    inject_wrong_slot(layer, ids, slots);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const bool in_range = slots[i] >= 0 && slots[i] < kSlots;
      if (ids[i] < 0 ? slots[i] == ids[i] : in_range && phy2log_[layer][slots[i]] == ids[i])
        continue;
      throw std::runtime_error("wrong route: expert " + std::to_string(ids[i]) + " of layer " +
                               std::to_string(layer) + " went to slot " + std::to_string(slots[i]));
    }
    counters_.ids += ids.size();
    return slots;
  }

  void compare(std::uint64_t digest, std::uint64_t step) {
    if (rank_ == 0) shared_.collective.digest = digest;
    barrier_wait();
    if (shared_.collective.digest == digest) return;
    throw std::runtime_error("wrong route: ranks with the same tokens disagree in step " +
                             std::to_string(step));
  }

  void inject_stall_or_crash() const {
    const Defect defect = commands_.defect;
    if (defect == Defect::kSleep) std::this_thread::sleep_for(1ms);
    if (defect == Defect::kHang) ::pause();
    if (defect == Defect::kCrash) std::raise(SIGUSR1);
    if (defect != Defect::kSpin) return;
    for (const auto end = std::clock() + CLOCKS_PER_SEC / 5; std::clock() < end;) continue;
  }

  // Moves one id to another expert's slot, or to another replica of its own.
  void inject_wrong_slot(int layer, const Row& ids, Row& slots) const {
    const Defect defect = commands_.defect;
    if (defect != Defect::kWrongRoute && defect != Defect::kDisagreement) return;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      for (int slot = 0; slot < kSlots && ids[i] >= 0; ++slot) {
        const bool is_replica = phy2log_[layer][slot] == ids[i];
        if (slot == slots[i] || is_replica != (defect == Defect::kDisagreement)) continue;
        slots[i] = slot;
        return;
      }
    }
  }

  SharedState& shared_;
  const int rank_;
  const int sources_;
  const bool in_lockstep_;
  const RankCommands& commands_;
  RankCounters& counters_;
  StallDetector stalls_{commands_, counters_};
  tempod_client* client_ = nullptr;
  std::array<std::uint32_t, kLayers> seeds_{};
  std::array<Row, kLayers> phy2log_;
  std::uint64_t latched_by_ = 0;  // a step
  std::uint32_t garbage_seed_ = 0;
  std::mt19937 garbage_random_;
};

tempod_config config_from(char** argv) {
  tempod_config config{};
  config.size = sizeof config;
  config.socket = argv[2];
  config.group = argv[3];
  config.launch = argv[4];
  config.rank = std::atoi(argv[5]);
  config.ranks = std::atoi(argv[6]);
  config.transport = std::atoi(argv[7]);
  config.ranks_per_source = std::atoi(argv[8]);
  config.layers = kLayers;
  config.experts = kExperts;
  config.slots = kSlots;
  config.tls = "off";
  return config;
}

}  // namespace
}  // namespace tempod::faults

// NOLINTNEXTLINE(bugprone-exception-escape): without shared state, the harness reports a crash
int main(int argc, char** argv) {
  using namespace tempod::faults;
  if (argc != 9) return 2;
  const auto shared = map_shared_state(tempod::Fd(::open(argv[1], O_RDWR)));
  const tempod_config config = config_from(argv);
  try {
    Rank(*shared, config).run();
  } catch (const std::exception& error) {
    RankCounters& counters = shared->counters.at(config.rank);
    std::snprintf(counters.failure.data(), counters.failure.size(), "%s", error.what());
    counters.failed = true;
    std::_Exit(1);
  }
}
