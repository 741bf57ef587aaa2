// Copies tables into the layers' records on the device. An updater changes only the cuts and the
// search parameters, and only at the start of a step.
#pragma once

#include <array>

#include "client/link.h"
#include "kernels/backend.h"

namespace tempod::inline client {

// The members of a Client that its updater uses.
struct UpdaterContext {
  Backend& backend;
  const GroupShape& shape;
  const LayerLayout& layout;
  Chunk* records;
  const Placements& placements;
  const StepRing& steps;
  LinkThread& link;
};

class TableUpdater {
 public:
  virtual ~TableUpdater() = default;
  // The layer's record has just been given its new placement, with the baseline's cuts.
  virtual void on_placement(int layer, const PlacedLayer& placed, void* stream) = 0;
  // Launches `call`, and brings the cuts up to date for the step.
  virtual void begin_step(BeginCall call, std::uint64_t step, int size_class, void* stream) = 0;
  // The version of the tables that one connection's ranks use in this step; none if they mix
  // versions.
  virtual TableVersion routed_by(int part) const = 0;
};

// Host buffers that the device reads, perhaps long after the host has queued the work.
template <int Buffers>
class StagingBuffers {
 public:
  StagingBuffers(Backend& backend, std::size_t chunks) {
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
