#include "client/client.h"

#include <algorithm>

#include "client/direct_tables.h"
#include "client/shared_tables.h"
#include "kernels/same_step/record.h"

namespace tempod::inline client {
namespace {

int connections_of(const Hello& hello, const ExchangeConfig& exchange_config) {
  if (exchange_config.reduces) return hello.rank == 0 ? hello.shape.nodes() : 0;
  return hello.rank % hello.shape.ranks_per_source == 0 ? 1 : 0;
}

std::optional<SearchLayout> search_layout_of(const GroupShape& shape) {
  if (!shape.same_step) return std::nullopt;
  return SearchLayout(shape.ranks, shape.experts, shape.slots);
}

template <typename Data>
IdMatrix<Data> matrix(Data* data, std::int64_t token_stride, std::int64_t k_stride, int top_k) {
  return {data, token_stride != 0 ? token_stride : top_k, k_stride != 0 ? k_stride : 1};
}

}  // namespace

Client::Client(std::unique_ptr<Backend> backend, Connect connect, const Endpoint& endpoint,
               const Hello& hello, const ExchangeConfig& exchange_config)
    : backend_(std::move(backend)),
      shape_(hello.shape),
      exchange_config_(exchange_config),
      source_(hello.rank - hello.rank % shape_.ranks_per_source),
      search_(search_layout_of(shape_)),
      layout_(search_ ? search_->layer() : LayerLayout(shape_.experts, shape_.slots)),
      steps_(*backend_, shape_.step_counts(), connections_of(hello, exchange_config)),
      timer_(*backend_, steps_),
      records_(backend_->allocate_device(shape_.layers * layout_.chunks)),
      counts_(backend_->allocate_device(steps_.part_chunks())),
      step_seed_(reinterpret_cast<std::uint32_t*>(backend_->allocate_device(1))),
      placements_(shape_.layers),
      link_(connect, endpoint, hello, steps_, timer_) {
  if (search_) {
    probation_.emplace(*backend_, shape_.ranks, exchange_config.exchange_every);
    scratch_ = backend_->allocate_device(shape_.micro_batches * scratch_chunks_for(*search_));
  }
  if (exchange_config.reduces || search_)
    reduction_.emplace(*backend_, shape_, exchange_config, hello.rank, steps_);
  const UpdaterContext context{*backend_, shape_, layout_, records_, placements_, steps_, link_};
  if (exchange_config.broadcasts()) {
    updater_ = std::make_unique<SharedTables>(context, exchange_config, hello.rank,
                                              reduction_ ? &*reduction_ : nullptr,
                                              probation_ ? &*probation_ : nullptr);
  } else {
    updater_ = std::make_unique<DirectTables>(context);
  }
}

void Client::set_placement(int layer, std::span<const std::int32_t> phy2log, void* stream) {
  require_range("layer", layer, 0, shape_.layers - 1);
  if (std::ssize(phy2log) != shape_.slots) {
    refuse("phy2log has ", phy2log.size(), " slots, but the client was opened with ", shape_.slots);
  }
  // Engines report every layer at each rebalance. One that has not moved keeps its table.
  if (placements_[layer] && std::ranges::equal(phy2log, placements_[layer]->phy2log)) return;

  timing_ = false;  // a step that is rebalanced midway has no single table version
  auto placed = std::make_shared<const PlacedLayer>(shape_, source_, phy2log);
  const auto record = search_
                          ? make_search_record(*search_, placed->replicas, placed->baseline_cuts)
                          : make_layer_record(layout_, placed->replicas, placed->baseline_cuts);
  try {
    backend_->write(records_ + layer * layout_.chunks, record, stream);
    updater_->on_placement(layer, *placed, stream);
  } catch (const InputError&) {
    throw;
  } catch (...) {
    placements_[layer] = nullptr;  // the record may be half written, so route must refuse it
    throw;
  }
  placements_[layer] = placed;
  link_.set_placement(layer, std::move(placed));
}

void Client::begin_step(std::uint64_t step, std::uint64_t group_tokens, void* stream) {
  // The counts of a step that was not ended are discarded, but its ids are still compared.
  if (probation_) probation_->close_step(stream);
  timing_ = false;
  const bool timed =
      link_.connections() > 0 && link_.connection(0).wants_time_of(step) && timer_.start(stream);
  updater_->begin_step({.seed = seed_of_step(step, source_),
                        .step_seed = step_seed_,
                        .counts = counts_,
                        .count_chunks = steps_.part_chunks(),
                        .new_cuts = nullptr,
                        .records = records_,
                        .layout = layout_,
                        .layers = shape_.layers},
                       step, size_class_of(group_tokens, shape_.ranks), stream);
  open_step_ = {step, group_tokens};
  if (timed) describe_timed_step(*open_step_);
  timing_ = timed;
}

void Client::describe_timed_step(const OpenStep& step) {
  StepTimer::Timed& timed = timer_.current();
  timed.time = {.step = step.step, .group_tokens = step.group_tokens};
  for (int part = 0; part < link_.connections(); ++part) {
    timed.routed_by[part] = updater_->routed_by(part);
  }
}

void Client::route(int layer, const tempod_batch& batch, void* stream) {
  require_range("layer", layer, 0, shape_.layers - 1);
  require_range("micro_batch", batch.micro_batch, 0, shape_.micro_batches - 1);
  require_range("tokens", batch.tokens, 0, kMaxTokensPerRank);
  require_range("top_k", batch.top_k, 1, kMaxTopK);
  if (batch.id_bytes != 4 && batch.id_bytes != 8) {
    refuse("id_bytes is ", batch.id_bytes, "; it must be 4 (int32) or 8 (int64)");
  }
  if (batch.flags > TEMPOD_MASK_PADDING) refuse("flags is ", batch.flags, "; it must be 0 or 1");
  if (batch.weights != nullptr && batch.weight_bytes != 2 && batch.weight_bytes != 4) {
    refuse("weight_bytes is ", batch.weight_bytes, "; it must be 2 or 4");
  }
  if (!placements_[layer]) refuse("layer ", layer, " has no placement; call tempod_set_placement");
  if (batch.tokens == 0) return;
  if (batch.ids == nullptr || batch.slots == nullptr) refuse("ids and slots must not be null");

  const int pass = batch.micro_batch * shape_.layers + layer;
  const RouteCall call{
      .ids = matrix(batch.ids, batch.ids_token_stride, batch.ids_k_stride, batch.top_k),
      .slots = matrix(batch.slots, batch.slots_token_stride, batch.slots_k_stride, batch.top_k),
      .wide = batch.id_bytes == 8,
      .tokens = batch.tokens,
      .top_k = batch.top_k,
      .valid_tokens = batch.valid_tokens,
      .record = records_ + layer * layout_.chunks,
      .layout = layout_,
      .step_seed = step_seed_,
      .pass = static_cast<std::uint32_t>(pass),
      .counts = reinterpret_cast<Count*>(counts_) + pass * shape_.experts,
      .slot_counts = reinterpret_cast<Count*>(batch.slot_counts),
      .slot_counts_on = batch.slot_counts_on,
      .mask_padding = batch.flags == TEMPOD_MASK_PADDING};
  if (!search_) return backend_->route(call, stream);
  backend_->route_same_step(call,
                            {.layout = *search_,
                             .checks = probation_->checks(),
                             .scratch = scratch_ + batch.micro_batch * scratch_chunks_for(*search_),
                             .weights = matrix(batch.weights, batch.weights_token_stride,
                                               batch.weights_k_stride, batch.top_k),
                             .wide_weights = batch.weight_bytes == 4},
                            stream);
}

void Client::end_step(void* stream) {
  if (!open_step_) refuse("no step is open; call tempod_begin_step first");
  if (std::exchange(timing_, false)) timer_.stop(stream);
  if (probation_) probation_->close_step(stream);
  if (exchange_config_.reduces) {
    reduction_->end_step(*open_step_, counts_, stream);
  } else if (steps_.parts() > 0) {
    steps_.push(open_step_->step, open_step_->group_tokens, counts_, stream);
  }
  open_step_.reset();
  timer_.collect();
}

}  // namespace tempod::inline client
