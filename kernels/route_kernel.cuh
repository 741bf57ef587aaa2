// The fused kernel: one launch maps a layer's ids and counts them.
#pragma once

#include "kernels/backend.h"

namespace tempod {

// Dynamic shared memory holds a histogram of layout.slots_at chunks and then, if Staged, the
// layer's record. Between two layers the experts' weights flush the caches, so a small batch costs
// its trips to memory; staging makes the record, the ids and the seed arrive in one trip, not four.
template <typename Id, bool Staged>
__global__ void route_kernel(const RouteCall call) {
  extern __shared__ Chunk shared[];
  const LayerLayout& layout = call.layout;
  const std::uint32_t total = call.tokens * call.top_k;
  const std::uint32_t top_k = call.top_k;
  const auto load = [&](std::uint32_t position) -> Id {
    if (position >= total) return 0;
    return static_cast<const Id*>(call.ids.data)[position / top_k * call.ids.token_stride +
                                                 position % top_k * call.ids.k_stride];
  };

  std::uint32_t position = blockIdx.x * blockDim.x + threadIdx.x;
  Id id = load(position);
  const std::uint32_t step_seed = *call.step_seed;
  const int valid_tokens = call.valid_tokens != nullptr ? *call.valid_tokens : call.tokens;
  auto* const histogram = reinterpret_cast<std::uint32_t*>(shared);
  Chunk* const staged = shared + layout.slots_at;
  if constexpr (Staged) {
    for (int i = threadIdx.x; i < layout.chunks; i += blockDim.x) staged[i] = call.record[i];
  }
  for (int expert = threadIdx.x; expert < layout.experts; expert += blockDim.x) {
    histogram[expert] = 0;
  }
  __syncthreads();

  const LayerView layer(Staged ? staged : call.record, layout);
  const std::uint32_t seed = seed_of_pass(step_seed, call.pass);
  while (position < total) {
    const std::uint32_t next_position = position + gridDim.x * blockDim.x;
    const Id next_id = load(next_position);
    const int token = position / top_k;
    if (is_routed(id, layout.experts)) {
      if (token < valid_tokens) atomicAdd(&histogram[id], 1U);
      id = pick_slot(layer, id, draw_for(seed, position));
    }
    static_cast<Id*>(
        call.slots.data)[token * call.slots.token_stride + position % top_k * call.slots.k_stride] =
        id;
    position = next_position;
    id = next_id;
  }
  __syncthreads();

  for (int expert = threadIdx.x; expert < layout.experts; expert += blockDim.x) {
    if (histogram[expert] > 0) atomicAdd(&call.counts[expert], histogram[expert]);
  }
}

}  // namespace tempod
