// The route kernel of a group that can use same-step dispatch. A captured graph freezes its
// launches, so the device decides in each step whether it searches or goes by the table.
//
// A block takes one segment of the batch. If there are several, count_kernel runs first, and every
// block then repeats the search on their sums. A split expert's tokens fill its links in the order
// of their rows, which a bit for each token gives without depending on the order of any atomics.
#pragma once

#include "kernels/route_kernel.cuh"
#include "kernels/same_step/search.h"

namespace tempod::inline kernels {

// The first `size` threads of a block, as BatchSearch's team.
struct BlockTeam {
  using Lanes = std::uint32_t;

  template <typename Work>
  __device__ void each(int items, Work work) const {
    TEMPOD_ROLLED
    for (int item = threadIdx.x; item < items; item += size) work(item);
  }
  template <typename Work>
  __device__ void each_start(int starts, Work work) const {
    each(starts, work);
  }
  // Barrier 0 is __syncthreads(), at which the other threads wait meanwhile.
  __device__ void sync() const { __barrier_sync_count(1, size); }

  static __device__ void add(std::uint32_t* word, std::uint32_t value) { atomicAdd(word, value); }
  static __device__ void update_max(std::uint32_t* word, std::uint32_t value) {
    atomicMax(word, value);
  }
  static __device__ void set_bits(std::uint32_t* word, std::uint32_t bits) { atomicOr(word, bits); }

  static __device__ Lanes numbers_from(std::uint32_t first) { return first; }
  static __device__ void store(std::uint32_t* to, Lanes value) { *to = value; }
  static __device__ void store_low_halves(std::uint16_t* to, Lanes value) { *to = value; }
  static __device__ LineTimes load_lines(const LineTimes* from) { return *from; }
  static __device__ void store_lines(LineTimes* to, LineTimes lines) { *to = lines; }
  static __device__ void scatter_lines(LineTimes* to, Lanes row, LineTimes lines) {
    to[row] = lines;
  }
  static __device__ LineTimes lines_of(const LineTimes* row, int start) { return row[start]; }
  static __device__ std::uint32_t largest(Lanes value) { return value; }

  int size;  // whole warps
};

// A thread's ids in its block's segment. The first few are fetched at once, and kept.
template <typename Id>
class SegmentIds {
 public:
  __device__ explicit SegmentIds(const RouteCall& call)
      : call_(call),
        first_(blockIdx.x * kSegmentTokens * call.top_k + threadIdx.x),
        end_(smaller<std::uint32_t>((blockIdx.x + 1) * kSegmentTokens, call.tokens) * call.top_k) {
    for (int i = 0; i < kKept; ++i) {
      const std::uint32_t position = first_ + i * blockDim.x;
      kept_[i] = position < end_ ? load(position) : 0;
    }
  }

  // Calls `visit` with each position below `limit`, and its id.
  template <typename Visit>
  __device__ void each(std::uint32_t limit, Visit visit) const {
    const std::uint32_t end = smaller(end_, limit);
    std::uint32_t position = first_;
    for (int i = 0; i < kKept; ++i, position += blockDim.x) {
      if (position < end) visit(position, kept_[i]);
    }
    TEMPOD_ROLLED
    for (; position < end; position += blockDim.x) visit(position, load(position));
  }

 private:
  static constexpr int kKept = 2;  // a full block's share of a segment at top-8

  __device__ Id load(std::uint32_t position) const {
    return static_cast<const Id*>(call_.ids.data)[offset_in(call_.ids, position, call_.top_k)];
  }

  const RouteCall& call_;
  const std::uint32_t first_, end_;
  Id kept_[kKept];
};

// Stores each segment's counts in the scratch memory, as [segments][experts].
template <typename Id>
__global__ void __launch_bounds__(kMostRouteThreads)
    count_kernel(const __grid_constant__ RouteCall call,
                 const __grid_constant__ SameStepCall step) {
  extern __shared__ Chunk shared[];  // NOLINT(readability-redundant-declaration): on threads only
  const SegmentIds<Id> ids(call);
  const std::uint32_t counted = call.counted_tokens() * call.top_k;
  if (!is_searched(call, step.checks->step_flags, {call.record, call.layout, step.layout.links}))
    return;
  const BlockTeam block{static_cast<int>(blockDim.x)};
  const int experts = call.layout.experts;
  auto* const counts = reinterpret_cast<std::uint32_t*>(shared);
  block.each(experts, [&](int expert) { counts[expert] = 0; });
  __syncthreads();
  ids.each(counted, [&](std::uint32_t, Id id) {
    if (is_routed(id, experts)) atomicAdd(&counts[id], 1U);
  });
  __syncthreads();
  auto* const row = reinterpret_cast<std::uint32_t*>(step.scratch) + blockIdx.x * experts;
  block.each(experts, [&](int expert) { row[expert] = counts[expert]; });
}

// Adds up count_kernel's rows. With few experts, several threads share a column.
inline __device__ void add_up_segments(const SameStepCall& step, const SearchView& view,
                                       const SearchMemory& memory) {
  constexpr int kAtOnce = 8;
  const auto* const rows = reinterpret_cast<const std::uint32_t*>(step.scratch);
  const int experts = step.layout.experts;
  const int slices = larger(static_cast<int>(blockDim.x) / experts, 1);
  BlockTeam{static_cast<int>(blockDim.x)}.each(slices * experts, [&](int item) {
    const int expert = item % experts;
    std::uint32_t total = 0, earlier = 0;
    TEMPOD_ROLLED
    for (unsigned first = item / experts; first < gridDim.x; first += kAtOnce * slices) {
      // All are asked for before any is used, so they share one trip to memory.
      std::uint32_t counts[kAtOnce];
      for (int i = 0; i < kAtOnce; ++i) {
        const unsigned segment = first + i * slices;
        counts[i] = segment < gridDim.x ? rows[segment * experts + expert] : 0;
      }
      for (int i = 0; i < kAtOnce; ++i) {
        total += counts[i];
        earlier += first + i * slices < blockIdx.x ? counts[i] : 0;
      }
    }
    atomicAdd(&memory.totals[expert], total);
    if (view.firsts[expert] != kNoLink)
      atomicAdd(&memory.earlier[view.firsts[expert] / 2], earlier);
  });
}

inline __device__ std::uint32_t* token_bits_of(const SearchMemory& memory, std::uint32_t link) {
  return memory.token_bits + link / 2 * (kSegmentTokens / 32);
}

template <typename Id>
__global__ void __launch_bounds__(kMostRouteThreads)
    same_step_kernel(const __grid_constant__ RouteCall call,
                     const __grid_constant__ SameStepCall step) {
  extern __shared__ Chunk shared[];  // NOLINT(readability-redundant-declaration): on threads only
  const BlockTeam block{static_cast<int>(blockDim.x)};
  const int experts = call.layout.experts;
  const std::uint32_t top_k = call.top_k;

  // All of this arrives in one trip to memory.
  const int thread = threadIdx.x;
  const Chunk staged = call.record[smaller(thread, call.layout.chunks - 1)];
  const SegmentIds<Id> ids(call);
  const std::uint32_t step_seed = *call.step_seed;
  const std::uint32_t step_flags = step.checks->step_flags;
  const std::uint32_t counted = call.counted_tokens() * top_k;
  const bool counts_slots = call.counts_slots();
  Chunk* const own = shared + call.layout.chunks;
  block.each(step.layout.zeroed_chunks, [&](int i) { own[i] = {}; });
  if (thread < call.layout.chunks) shared[thread] = staged;
  block.each(call.layout.chunks - block.size,
             [&](int i) { shared[block.size + i] = call.record[block.size + i]; });
  __syncthreads();

  const LayerView layer(shared, call.layout);
  const SearchView view(shared, call.layout, step.layout.links);
  const SearchMemory memory(own, step.layout.at);
  const Draws draws(step_seed, call.pass, top_k);
  const bool searches = is_searched(call, step_flags, view);
  const bool checks_weights = (step_flags & kCheckWeights) != 0 && step.weights.data != nullptr;
  std::uint32_t checksum = 0;
  ids.each(counted, [&](std::uint32_t position, Id id) {
    if (!is_routed(id, experts)) return;
    atomicAdd(&memory.counts[id], 1U);
    const std::uint32_t weight =
        checks_weights ? step.weight_bits(offset_in(step.weights, position, top_k)) : 0;
    checksum += checksum_term(draws, position, id, weight);
    if (!searches || view.firsts[id] == kNoLink) return;
    const std::uint32_t token = draws.token_at(position) % kSegmentTokens;
    atomicOr(token_bits_of(memory, view.firsts[id]) + token / 32, 1U << token % 32);
  });
  atomicAdd(&memory.scalars->checksum, checksum);
  if (searches && gridDim.x > 1) add_up_segments(step, view, memory);

  const BatchSearch search(step.layout, layer, view, memory,
                           gridDim.x > 1 ? memory.totals : memory.counts);
  if (searches) {
    __syncthreads();
    search.compute_loads(block);
    __syncthreads();
    // Idle warps would only compete for the schedulers.
    const BlockTeam team{smaller(block.size, kMostStarts)};
    if (thread < team.size) search.run(team);
    __syncthreads();
  }

  const auto planned_slot = [&](std::uint32_t position, Id id) -> int {
    const std::uint32_t target = memory.targets[id];
    if (target < kSplitTarget) return target;
    const std::uint32_t link = target - kSplitTarget;
    const int token = draws.token_at(position) % kSegmentTokens;
    const std::uint32_t ordinal =
        memory.earlier[link / 2] + bits_before(token_bits_of(memory, link), token);
    return search.slot_of_split(target, position < counted ? ordinal : 0);
  };
  ids.each(~0U, [&](std::uint32_t position, Id id) {
    if (call.mask_padding && position >= counted) id = -1;
    if (is_routed(id, experts)) {
      id = searches ? planned_slot(position, id) : pick_slot(layer, id, draws, position);
      if (position < counted && counts_slots) atomicAdd(&memory.by_slot[id], 1U);
    }
    static_cast<Id*>(call.slots.data)[offset_in(call.slots, position, top_k)] = id;
  });

  if (!searches || counts_slots) __syncthreads();
  flush(memory.counts, experts, call.counts);
  if (counts_slots) flush(memory.by_slot, step.layout.slots, call.slot_counts);
  if (thread == 0 && (step_flags & kCheckIds) != 0) {
    atomicAdd(&step.checks->step_checksum, memory.scalars->checksum);
  }
}

}  // namespace tempod::inline kernels
