// Just enough of CUDA to run the kernels' own source on CPU threads, a block at a time. It checks
// their logic and barriers where there is no GPU, and says nothing of speed or of CUDA's runtime.
#pragma once

#include <atomic>
#include <barrier>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/same_step/layout.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-*)
#define __global__
#define __device__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(threads)

namespace tempod::inline kernels {

struct Dimension {
  unsigned x;
};
inline thread_local Dimension threadIdx, blockIdx, blockDim, gridDim;
inline thread_local std::barrier<>* block_barrier;
inline thread_local std::barrier<>* team_barrier;
inline Chunk shared[kMostSearchBytes / sizeof(Chunk)];  // the kernels declare it extern

inline void __syncthreads() { block_barrier->arrive_and_wait(); }
inline void __barrier_sync_count(unsigned, unsigned threads) {
  if (threads != std::min<unsigned>(blockDim.x, kMostStarts)) std::abort();
  team_barrier->arrive_and_wait();
}
inline void __threadfence_system() {}
// Relaxed, as CUDA's are. A stronger order would hide a missing barrier from ThreadSanitizer.
inline unsigned atomicAdd(unsigned* to, unsigned value) {
  return std::atomic_ref(*to).fetch_add(value, std::memory_order_relaxed);
}
inline void atomicOr(unsigned* to, unsigned bits) {
  std::atomic_ref(*to).fetch_or(bits, std::memory_order_relaxed);
}
inline void atomicMax(unsigned* to, unsigned value) {
  const std::atomic_ref word(*to);
  unsigned seen = word.load(std::memory_order_relaxed);
  while (!word.compare_exchange_weak(seen, std::max(seen, value), std::memory_order_relaxed))
    continue;
}
// Only one thread of a block calls it.
inline unsigned atomicInc(unsigned* to, unsigned last) {
  return std::exchange(*to, *to >= last ? 0 : *to + 1);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-*)

template <typename Kernel>
void launch_on_threads(unsigned blocks, unsigned threads, Kernel kernel) {
  for (unsigned block = 0; block < blocks; ++block) {
    std::memset(shared, 0xab, sizeof shared);
    std::barrier barrier(threads), team(std::min<unsigned>(threads, kMostStarts));
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (unsigned thread = 0; thread < threads; ++thread) {
      running.emplace_back([&, thread] {
        threadIdx = {thread}, blockIdx = {block}, blockDim = {threads}, gridDim = {blocks};
        block_barrier = &barrier;
        team_barrier = &team;
        kernel();
      });
    }
  }
}

}  // namespace tempod::inline kernels
