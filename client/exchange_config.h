#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "client/include/tempod.h"

namespace tempod::inline client {

// How ranks exchange tables and counts with one another, on the engine's thread and stream.
struct ExchangeConfig {
  tempod_collectives collectives = {};  // none if every rank talks to tempod by itself
  bool reduces = false;                 // counts go to rank 0, which talks to tempod for each node
  int exchange_every = 8;

  bool broadcasts() const { return collectives.broadcast != nullptr; }
  // This depends on nothing that could differ between ranks, so no collective is left waiting.
  bool is_exchange(std::uint64_t step) const { return step % exchange_every == 0; }
};

inline void check_collective(int result, const char* name) {
  if (result != 0) {
    throw std::runtime_error(std::string("the engine's ") + name + " failed with code " +
                             std::to_string(result));
  }
}

}  // namespace tempod::inline client
