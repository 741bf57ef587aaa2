#include "client/client.h"

#include <algorithm>
#include <cstring>

#include "kernels/layer_record.h"
#include "proto/common/size_class.h"

namespace tempod {
namespace {

std::uint64_t serial_of(const StoredRow* row) { return row != nullptr ? row->serial : 0; }

template <typename Data>
IdMatrix<Data> matrix(Data* data, std::int64_t token_stride, std::int64_t k_stride, int top_k) {
  return {data, token_stride != 0 ? token_stride : top_k, k_stride != 0 ? k_stride : 1};
}

}  // namespace

Client::Client(std::unique_ptr<Backend> backend, Connect connect, std::string socket_path,
               const Hello& hello)
    : backend_(std::move(backend)),
      shape_(hello.shape),
      rank_(hello.rank),
      layout_(shape_.experts, shape_.slots),
      steps_(*backend_, shape_.step_counts()),
      records_(backend_->allocate_device(shape_.layers * layout_.chunks)),
      counts_(backend_->allocate_device(steps_.row_chunks())),
      step_seed_(reinterpret_cast<std::uint32_t*>(backend_->allocate_device(1))),
      placements_(shape_.layers),
      chosen_(shape_.layers),
      live_serials_(shape_.layers),
      link_(connect, std::move(socket_path), hello, steps_) {
  for (Staging& staging : stagings_) {
    staging.cuts = backend_->allocate_host(shape_.layers * layout_.cut_chunks);
  }
}

void Client::set_placement(int layer, std::span<const std::int32_t> phy2log, void* stream) {
  require_range("layer", layer, 0, shape_.layers - 1);
  if (std::ssize(phy2log) != shape_.slots) {
    refuse("phy2log has ", phy2log.size(), " slots, but the client was opened with ", shape_.slots);
  }
  // Engines report every layer at each rebalance. One that has not moved keeps its table.
  if (placements_[layer] && std::ranges::equal(phy2log, placements_[layer]->phy2log)) return;

  auto placed = std::make_shared<const PlacedLayer>(shape_, rank_, phy2log);
  const auto record = make_layer_record(layout_, placed->replicas, placed->baseline_cuts);
  try {
    backend_->write(records_ + layer * layout_.chunks, record, stream);
  } catch (const InputError&) {
    throw;
  } catch (...) {
    placements_[layer] = nullptr;  // the record may be half written, so route must refuse it
    throw;
  }
  placements_[layer] = placed;
  live_serials_[layer] = 0;
  link_.set_placement(layer, std::move(placed));
}

void Client::begin_step(std::uint64_t step, std::uint64_t group_tokens, void* stream) {
  const TableSet* tables = link_.leased_tables();
  const bool changed = choose_rows(tables, size_class_of(group_tokens, shape_.ranks));
  Staging* staging = changed ? stage_chosen_rows() : nullptr;
  backend_->begin_step({.seed = seed_of_step(step, rank_),
                        .step_seed = step_seed_,
                        .counts = counts_,
                        .count_chunks = steps_.row_chunks(),
                        .new_cuts = staging != nullptr ? staging->cuts : nullptr,
                        .records = records_,
                        .layout = layout_,
                        .layers = shape_.layers},
                       stream);
  ++ticket_;
  open_step_ = {step, group_tokens};
  if (staging != nullptr) {
    staging->busy_until = ticket_;
    std::ranges::transform(chosen_, live_serials_.begin(), serial_of);
  } else if (changed) {
    return;  // the device is several steps behind: it keeps its cuts for one more
  }
  const std::uint64_t on_table = shape_.layers - std::ranges::count(live_serials_, 0);
  link_.acknowledge({tables != nullptr ? tables->version : 0, on_table});
}

// Returns whether the choice differs from what the device holds.
bool Client::choose_rows(const TableSet* tables, int size_class) {
  bool changed = false;
  for (int layer = 0; layer < shape_.layers; ++layer) {
    const StoredRow* row =
        tables != nullptr ? tables->rows[size_class * shape_.layers + layer].get() : nullptr;
    const PlacedLayer* placed = placements_[layer].get();
    const bool fits = row != nullptr && placed != nullptr && row->epoch == placed->epoch;
    chosen_[layer] = fits ? row : nullptr;
    changed |= serial_of(chosen_[layer]) != live_serials_[layer];
  }
  return changed;
}

// Null if the device may still be reading every staging buffer.
Client::Staging* Client::stage_chosen_rows() {
  const auto staging = std::ranges::find_if(
      stagings_, [this](const Staging& each) { return steps_.is_finished(each.busy_until); });
  if (staging == stagings_.end()) return nullptr;
  for (int layer = 0; layer < shape_.layers; ++layer) {
    if (!placements_[layer]) continue;
    const auto& cuts =
        chosen_[layer] != nullptr ? chosen_[layer]->cuts : placements_[layer]->baseline_cuts;
    std::memcpy(staging->cuts + layer * layout_.cut_chunks, cuts.data(),
                std::span(cuts).size_bytes());
  }
  return &*staging;
}

void Client::route(int layer, const tempod_batch& batch, void* stream) {
  require_range("layer", layer, 0, shape_.layers - 1);
  require_range("micro_batch", batch.micro_batch, 0, shape_.micro_batches - 1);
  require_range("tokens", batch.tokens, 0, kMaxTokensPerRank);
  require_range("top_k", batch.top_k, 1, kMaxTopK);
  if (batch.id_bytes != 4 && batch.id_bytes != 8) {
    refuse("id_bytes is ", batch.id_bytes, "; it must be 4 (int32) or 8 (int64)");
  }
  if (!placements_[layer]) refuse("layer ", layer, " has no placement; call tempod_set_placement");
  if (batch.tokens == 0) return;
  if (batch.ids == nullptr || batch.slots == nullptr) refuse("ids and slots must not be null");

  const int pass = batch.micro_batch * shape_.layers + layer;
  backend_->route(
      {.ids = matrix(batch.ids, batch.ids_token_stride, batch.ids_k_stride, batch.top_k),
       .slots = matrix(batch.slots, batch.slots_token_stride, batch.slots_k_stride, batch.top_k),
       .wide = batch.id_bytes == 8,
       .tokens = batch.tokens,
       .top_k = batch.top_k,
       .valid_tokens = batch.valid_tokens,
       .record = records_ + layer * layout_.chunks,
       .layout = layout_,
       .step_seed = step_seed_,
       .pass = static_cast<std::uint32_t>(pass),
       .counts = reinterpret_cast<Count*>(counts_) + pass * shape_.experts},
      stream);
}

void Client::end_step(void* stream) {
  if (!open_step_) refuse("no step is open; call tempod_begin_step first");
  Chunk* row = steps_.free_row();
  backend_->end_step({.counts = counts_,
                      .count_chunks = steps_.row_chunks(),
                      .host_counts = row,
                      .ticket = ticket_,
                      .host_ticket = steps_.finished_ticket()},
                     stream);
  if (row != nullptr) steps_.push(ticket_, open_step_->step, open_step_->group_tokens);
  open_step_.reset();
}

}  // namespace tempod
