// The small kernels around a step. They reach pinned host memory directly, so moving tables in and
// counts out takes two launches, and no copy, wait or second stream. That costs the host less than
// the copies and events that a second stream would need.
#pragma once

#include "kernels/backend.h"

namespace tempod::inline kernels {

// Launch arguments are copied at once and arrive in stream order, which a copy from pageable
// memory does not promise. They are limited to 4 KB.
struct WriteCall {
  static constexpr int kChunks = 240;
  Chunk source[kChunks];
  Chunk* destination;
  int chunks;
};

inline __device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
inline __device__ int thread_count() { return gridDim.x * blockDim.x; }

static __global__ void write_kernel(const __grid_constant__ WriteCall call) {
  const int i = thread_index();
  if (i < call.chunks) call.destination[i] = call.source[i];
}

static __global__ void begin_kernel(const BeginCall call) {
  if (thread_index() == 0) *call.step_seed = call.seed;
  for (int i = thread_index(); i < call.count_chunks; i += thread_count()) call.counts[i] = {};
  if (call.new_cuts == nullptr) return;
  const LayerLayout& layout = call.layout;
  for (int i = thread_index(); i < call.layers * layout.cut_chunks; i += thread_count()) {
    const int layer = i / layout.cut_chunks;
    call.records[layer * layout.chunks + layout.cuts_at + i % layout.cut_chunks] = call.new_cuts[i];
  }
}

template <typename Each>
__global__ void job_kernel(const Each job) {
  for (int i = thread_index(); i < job.items; i += thread_count()) job(i);
}

// The last block to finish stores the ticket. `blocks_done` is 0 before and after.
static __global__ void end_kernel(const EndCall call, unsigned* blocks_done) {
  if (call.host_counts != nullptr) {
    for (int i = thread_index(); i < call.count_chunks; i += thread_count()) {
      call.host_counts[i] = call.counts[i];
    }
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence_system();  // after the barrier, it orders the whole block's writes
  if (atomicInc(blocks_done, gridDim.x - 1) == gridDim.x - 1) {
    __threadfence_system();
    *static_cast<volatile std::uint64_t*>(call.host_ticket) = call.ticket;
  }
}

}  // namespace tempod::inline kernels
