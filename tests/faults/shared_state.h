// The memory that the harness shares with one group's ranks: its commands, their counters, and
// the buffers of the engine's own collectives.
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

#include "proto/base/fd.h"

namespace tempod::faults {

// Few tokens for each expert, and twice as many slots: one replica each then beats the uniform
// split by far, so `tempo` has a table for every placement.
inline constexpr int kLayers = 4, kExperts = 64, kSlots = 128, kTopK = 8, kMostRanks = 4;
inline constexpr std::chrono::milliseconds kStepTime{20};

// Defects that a rank can be told to show, to prove that the checks see them.
enum class Defect { kNone, kWrongRoute, kDisagreement, kSleep, kSpin, kHang, kCrash };

// Which records a rank overwrites in its segment: those that tempod reads, or those that it reads.
enum class Garbage { kNone, kForDaemon, kForRank };

struct StepPlan {
  std::uint64_t step = 0;
  std::uint64_t rebalances = 0;
  bool ids_differ = false;
  std::array<std::uint32_t, kLayers> placement_seeds{};
};

struct RankCounters {
  std::atomic<std::uint64_t> steps, ids, calls;
  std::atomic<std::uint64_t> brief_waits;  // for a page, or for the link thread's lock
  std::atomic<std::int64_t> longest_call_ns;
  std::atomic<std::uint64_t> corruptions;
  // The plan's `rebalances`, if every layer of the latest step was routed by a table. Else 0.
  std::atomic<std::uint64_t> served;
  std::atomic<int> same_step;  // as in tempod_stats
  std::atomic<int> layers_searched;
  std::atomic<bool> failed;
  std::array<char, 256> failure;
};

struct RankCommands {
  std::atomic<std::uint64_t> pauses;  // odd from before a SIGSTOP until after its SIGCONT
  std::atomic<std::uint32_t> garbage_seed;
  std::atomic<Garbage> garbage;
  std::atomic<Defect> defect;
};

// For two ranks that hold the same tokens.
struct CollectiveState {
  pthread_barrier_t barrier;
  StepPlan plan;
  std::uint64_t digest;  // of the first rank's slots, but for the token whose id differs
  std::array<std::int32_t, 4096> buffer;
};

struct SharedState {
  std::array<std::atomic<std::uint32_t>, kLayers> placement_seeds;
  std::atomic<std::uint64_t> rebalances;  // raised after a seed has changed
  std::atomic<bool> acts_between_steps;   // ranks act on commands between steps too
  std::atomic<bool> ids_differ;  // of two ranks with the same tokens, the second changes one id
  std::array<RankCommands, kMostRanks> commands;
  std::array<RankCounters, kMostRanks> counters;
  CollectiveState collective;
};

inline std::shared_ptr<SharedState> map_shared_state(const Fd& memory) {
  void* mapped =
      ::mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  checked(mapped == MAP_FAILED ? -1 : 0, "cannot map the shared state");
  return {static_cast<SharedState*>(mapped),
          [](SharedState* shared) { ::munmap(shared, sizeof(SharedState)); }};
}

}  // namespace tempod::faults
