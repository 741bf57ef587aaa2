#include "client/direct_tables.h"

#include <algorithm>
#include <cstring>

namespace tempod::inline client {
namespace {

std::uint64_t serial_of(const StoredRow* row) { return row != nullptr ? row->serial : 0; }

}  // namespace

DirectTables::DirectTables(const UpdaterContext& context)
    : client_(context),
      staging_(client_.backend, client_.shape.layers * client_.layout.cut_chunks),
      chosen_(client_.shape.layers),
      live_serials_(client_.shape.layers) {}

void DirectTables::on_placement(int layer, const PlacedLayer&, void*) { live_serials_[layer] = 0; }

void DirectTables::begin_step(BeginCall call, std::uint64_t, int size_class, void* stream) {
  Connection& connection = client_.link.connection(0);
  const TableSet* tables = connection.leased_tables();
  const bool changed = choose_rows(tables, size_class);
  Chunk* cuts = changed ? staging_.take(client_.steps) : nullptr;
  if (cuts != nullptr) stage_chosen_rows(cuts);
  call.new_cuts = cuts;
  client_.backend.begin_step(call, stream);
  if (cuts != nullptr) {
    std::ranges::transform(chosen_, live_serials_.begin(), serial_of);
  } else if (changed) {
    routed_by_ = {};
    return;  // the device is several steps behind: it keeps its cuts for one more
  }
  const std::uint64_t on_table = client_.shape.layers - std::ranges::count(live_serials_, 0);
  routed_by_ = tables != nullptr ? tables->version : TableVersion{};
  connection.acknowledge({routed_by_.number, on_table});
}

// Returns whether the choice differs from what the device holds.
bool DirectTables::choose_rows(const TableSet* tables, int size_class) {
  const int layers = client_.shape.layers;
  bool changed = false;
  for (int layer = 0; layer < layers; ++layer) {
    const StoredRow* row =
        tables != nullptr ? tables->rows[size_class * layers + layer].get() : nullptr;
    const PlacedLayer* placed = client_.placements[layer].get();
    const bool fits = row != nullptr && placed != nullptr && row->epoch == placed->epoch;
    chosen_[layer] = fits ? row : nullptr;
    changed |= serial_of(chosen_[layer]) != live_serials_[layer];
  }
  return changed;
}

void DirectTables::stage_chosen_rows(Chunk* cuts) const {
  for (int layer = 0; layer < client_.shape.layers; ++layer) {
    const PlacedLayer* placed = client_.placements[layer].get();
    if (placed == nullptr) continue;
    const auto& own = chosen_[layer] != nullptr ? chosen_[layer]->cuts : placed->baseline_cuts;
    std::memcpy(cuts + layer * client_.layout.cut_chunks, own.data(), std::span(own).size_bytes());
  }
}

}  // namespace tempod::inline client
