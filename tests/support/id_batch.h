#pragma once

#include <cstdint>
#include <span>

#include "client/include/tempod.h"

namespace tempod {

// Contiguous int32 ids, routed in place.
inline tempod_batch batch_of(std::span<std::int32_t> ids, int top_k = 1) {
  tempod_batch batch{};
  batch.size = sizeof batch;
  batch.ids = batch.slots = ids.data();
  batch.id_bytes = sizeof(std::int32_t);
  batch.tokens = static_cast<int>(ids.size()) / top_k;
  batch.top_k = top_k;
  return batch;
}

}  // namespace tempod
