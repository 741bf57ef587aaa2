// A client on the device and one on the CPU twin that are told the same things, and their batches.
#pragma once

#include "proto/rules/cuts.h"
#include "proto/rules/size_class.h"
#include "tests/gpu/like_ranks.h"
#include "tests/support/fake_daemon.h"
#include "tests/support/random_layer.h"

#ifdef __CUDACC__
#include "tests/gpu/device.cuh"
#else
#include "tests/gpu/cpu_device.h"
#endif

namespace tempod {

inline constexpr int kLayers = 3;
inline constexpr std::uint64_t kGroupTokens = 64;

struct Twins {
  explicit Twins(const GroupShape& shape) : shape(shape) {
    for (int layer = 0; layer < kLayers; ++layer) rebalance(layer);
  }
  Twins(int experts, int slots) : Twins(GroupShape{1, 1, kLayers, experts, slots}) {}

  int size_class() const { return size_class_of(kGroupTokens, shape.ranks); }

  void place(int layer, const std::vector<std::int32_t>& row) {
    phy2log[layer] = row;
    for (Client* client : {gpu.get(), cpu.get()}) client->set_placement(layer, row, stream);
  }
  void rebalance(int layer) { place(layer, random_phy2log(shape.experts, shape.slots, random)); }

  void plant_tables(std::uint64_t lease_ms = kMaxLeaseMs) {
    rows.clear();
    for (int layer = 0; layer < kLayers; ++layer) {
      const Replicas replicas(shape.experts, phy2log[layer]);
      rows.push_back({size_class(), layer, epoch_of(phy2log[layer]),
                      cuts_of(replicas, random_shares(replicas, shape.slots, random))});
    }
    plant_rows(lease_ms);
  }

  // The tables stay as they are.
  void plant_search(const SearchWords& words) {
    for (TableRow& row : rows) row.search = words;
    plant_rows(kMaxLeaseMs);
  }

  void plant_rows(std::uint64_t lease_ms) {
    gpu_daemon.plant(*gpu, rows, lease_ms);
    cpu_daemon.plant(*cpu, rows, lease_ms);
  }

  // Runs one step, and compares the counts that reach each daemon, and the checksums so far.
  template <typename Routes>
  void step(std::uint64_t number, Routes routes) {
    for (Client* client : {gpu.get(), cpu.get()}) client->begin_step(number, kGroupTokens, stream);
    routes();
    for (Client* client : {gpu.get(), cpu.get()}) client->end_step(stream);
    const auto counted = gpu_daemon.steps(++steps);
    REQUIRE(counted.size() == steps);
    REQUIRE(counted.back().counts == cpu_daemon.steps(steps).back().counts);
    REQUIRE(gpu_ranks.offered() == cpu_ranks.offered());
  }

  GroupShape shape;
  std::mt19937 random{1};
  Stream stream;
  std::array<std::vector<std::int32_t>, kLayers> phy2log;
  std::vector<TableRow> rows;
  FakeDaemon gpu_daemon{shape};
  FakeDaemon cpu_daemon{shape};
  LikeRanks gpu_ranks{make_device_backend(), shape.ranks};
  LikeRanks cpu_ranks{make_cpu_backend(), shape.ranks};
  std::unique_ptr<Client> gpu = gpu_daemon.open_client(
      make_device_backend(), shape.same_step ? gpu_ranks.exchange_config() : ExchangeConfig{});
  std::unique_ptr<Client> cpu = cpu_daemon.open_client(
      make_cpu_backend(), shape.same_step ? cpu_ranks.exchange_config() : ExchangeConfig{});
  std::size_t steps = 0;
};

// With a `gap`, ids and weights are stored transposed, results have unused columns, which must stay
// untouched, slots are counted, and a third of the rows are padding: masked, if `tokens` is odd.
struct BatchForm {
  int tokens, top_k, gap;
  bool in_place = false;
  int micro_batch = 0;
  int weight_bytes = 0;  // 0 for no weights
};

// One layer's ids and results on both sides.
template <typename Id>
struct Batch : BatchForm {
  Batch(Twins& twins, const BatchForm& form)
      : BatchForm(form),
        twins(twins),
        ids(random_ids<Id>(tokens * (top_k + (in_place ? gap : 0)), twins.shape.experts,
                           twins.random)),
        slots(in_place ? ids : std::vector<Id>(tokens * (top_k + gap), -99)),
        valid{tokens - tokens / 3},
        by_slot(twins.shape.slots),
        weights(random_ids<std::int16_t>(tokens * top_k * weight_bytes / 2, 30'000, twins.random)) {
  }

  tempod_batch describe(const Id* from, Id* to, const std::int32_t* valid_tokens,
                        std::int32_t* slot_counts, const void* weighed) const {
    const int token_stride = gap > 0 ? 1 : 0, k_stride = gap > 0 ? tokens : 0;
    return {.size = sizeof(tempod_batch),
            .ids = in_place ? to : from,
            .slots = to,
            .valid_tokens = gap > 0 ? valid_tokens : nullptr,
            .ids_token_stride = in_place ? top_k + gap : token_stride,
            .ids_k_stride = in_place ? 0 : k_stride,
            .slots_token_stride = top_k + gap,
            .slots_k_stride = 0,
            .id_bytes = sizeof(Id),
            .tokens = tokens,
            .top_k = top_k,
            .micro_batch = micro_batch,
            .slot_counts = gap > 0 ? slot_counts : nullptr,
            .slot_counts_on = nullptr,
            .flags = tokens % 2 == 0 ? 0 : std::uint64_t{TEMPOD_MASK_PADDING},
            .weights = weight_bytes > 0 ? weighed : nullptr,
            .weights_token_stride = token_stride,
            .weights_k_stride = k_stride,
            .weight_bytes = weight_bytes};
  }
  void route_on_gpu(int layer) {
    twins.gpu->route(
        layer,
        describe(gpu_ids.data, gpu_slots.data, gpu_valid.data, gpu_by_slot.data, gpu_weights.data),
        twins.stream);
  }
  void route_on_cpu(int layer) {
    twins.cpu->route(
        layer, describe(ids.data(), slots.data(), valid.data(), by_slot.data(), weights.data()),
        nullptr);
  }
  void route_on_both(int layer) {
    route_on_gpu(layer);
    route_on_cpu(layer);
  }
  bool matches() const { return gpu_slots.get() == slots && gpu_by_slot.get() == by_slot; }

  Twins& twins;
  std::vector<Id> ids, slots;
  std::vector<std::int32_t> valid, by_slot;
  std::vector<std::int16_t> weights;  // only their bits matter
  DeviceArray<Id> gpu_ids{ids}, gpu_slots{slots};
  DeviceArray<std::int32_t> gpu_valid{valid}, gpu_by_slot{by_slot};
  DeviceArray<std::int16_t> gpu_weights{weights};
};

}  // namespace tempod
