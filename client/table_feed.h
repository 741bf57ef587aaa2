// How tables reach the layers' records on the device. A feed changes the cuts and the search
// alone, and only at the start of a step.
#pragma once

#include <array>

#include "client/link.h"
#include "kernels/backend.h"

namespace tempod::inline client {

// The parts of a client that its feed works with.
struct FeedContext {
  Backend& backend;
  const GroupShape& shape;
  const LayerLayout& layout;
  Chunk* records;
  const Placements& placements;
  const StepRing& steps;
  LinkThread& link;
};

class TableFeed {
 public:
  virtual ~TableFeed() = default;
  // The layer's record has just been given its new placement, with the baseline's cuts.
  virtual void on_placement(int layer, const PlacedLayer& placed, void* stream) = 0;
  // Launches `call`, and brings the cuts up to date for the step.
  virtual void begin_step(BeginCall call, std::uint64_t step, int size_class, void* stream) = 0;
  // The tables that the ranks behind a connection route the step by, or none if it is a mixture.
  virtual TableVersion routed_by(int part) const = 0;
};

// Host buffers that the device reads, perhaps long after the host has queued the work.
template <int Buffers>
class Stagings {
 public:
  Stagings(Backend& backend, std::size_t chunks) {
    for (Chunk*& buffer : buffers_) buffer = backend.allocate_host(chunks);
  }

  // A buffer for work that is about to be queued, or null if the device may still read them all.
  Chunk* take(const StepRing& steps) {
    for (int i = 0; i < Buffers; ++i) {
      if (!steps.is_finished(busy_until_[i])) continue;
      busy_until_[i] = steps.next_ticket();
      return buffers_[i];
    }
    return nullptr;
  }

 private:
  std::array<Chunk*, Buffers> buffers_{};
  std::array<std::uint64_t, Buffers> busy_until_{};
};

}  // namespace tempod::inline client
