// The CUDA kernels against their CPU twin, through the real client. It uses no test framework, so
// that it builds on a machine with nothing but the CUDA toolkit.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "proto/common/cuts.h"
#include "proto/common/size_class.h"
#include "tests/support/fake_daemon.h"
#include "tests/support/random_layer.h"

#define REQUIRE(condition) \
  if (!(condition)) throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)
#define CUDA(call) REQUIRE((call) == cudaSuccess)

namespace tempod {
namespace {

constexpr int kSkipped = 77;
constexpr int kLayers = 3;
constexpr std::uint64_t kGroupTokens = 64;

template <typename Value>
struct DeviceArray {
  explicit DeviceArray(const std::vector<Value>& values) : size(values.size()) {
    CUDA(cudaMalloc(&data, (size + 1) * sizeof(Value)));
    set(values);
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data); }

  // The tests' stream does not wait for the default one, so these wait for the whole device.
  void set(const std::vector<Value>& values) {
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(data, values.data(), size * sizeof(Value), cudaMemcpyHostToDevice));
    CUDA(cudaDeviceSynchronize());
  }
  std::vector<Value> get() const {
    std::vector<Value> values(size);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(values.data(), data, size * sizeof(Value), cudaMemcpyDeviceToHost));
    return values;
  }

  std::size_t size;
  Value* data = nullptr;
};

// A CUDA client and a CPU one that are told the same things.
struct Twins {
  Twins(int experts, int slots)
      : shape{.ranks = 1,
              .ranks_per_node = 1,
              .layers = kLayers,
              .experts = experts,
              .slots = slots} {
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int layer = 0; layer < kLayers; ++layer) rebalance(layer);
  }
  ~Twins() { cudaStreamDestroy(stream); }

  void rebalance(int layer) {
    phy2log[layer] = random_phy2log(shape.experts, shape.slots, random);
    for (Client* client : {gpu.get(), cpu.get()})
      client->set_placement(layer, phy2log[layer], stream);
  }

  void plant_tables(std::uint64_t lease_ms = kMaxLeaseMs) {
    std::vector<TableRow> rows;
    for (int layer = 0; layer < kLayers; ++layer) {
      const Replicas replicas(shape.experts, phy2log[layer]);
      rows.push_back({size_class_of(kGroupTokens, 1), layer, epoch_of(phy2log[layer]),
                      cuts_of(replicas, random_shares(replicas, shape.slots, random))});
    }
    gpu_daemon.plant(*gpu, rows, lease_ms);
    cpu_daemon.plant(*cpu, rows, lease_ms);
  }

  // Runs one step, and compares the counts that reach each daemon.
  template <typename Routes>
  void step(std::uint64_t number, Routes routes) {
    for (Client* client : {gpu.get(), cpu.get()}) client->begin_step(number, kGroupTokens, stream);
    routes();
    for (Client* client : {gpu.get(), cpu.get()}) client->end_step(stream);
    const auto counted = gpu_daemon.steps(++steps);
    REQUIRE(counted.size() == steps);
    REQUIRE(counted.back().counts == cpu_daemon.steps(steps).back().counts);
  }

  GroupShape shape;
  std::mt19937 random{1};
  cudaStream_t stream = nullptr;
  std::array<std::vector<std::int32_t>, kLayers> phy2log;
  FakeDaemon gpu_daemon{shape};
  FakeDaemon cpu_daemon{shape};
  std::unique_ptr<Client> gpu = gpu_daemon.open_client(make_cuda_backend());
  std::unique_ptr<Client> cpu = cpu_daemon.open_client(make_cpu_backend());
  std::size_t steps = 0;
};

// One layer's ids and results on both sides. With a `gap`, ids are stored transposed and results
// have unused columns, which must stay untouched.
template <typename Id>
struct Batch {
  Batch(Twins& twins, int tokens, int top_k, int gap)
      : twins(twins),
        tokens(tokens),
        top_k(top_k),
        gap(gap),
        ids(random_ids<Id>(tokens * top_k, twins.shape.experts, twins.random)),
        slots(tokens * (top_k + gap), -99),
        valid{tokens - tokens / 3} {}

  tempod_batch describe(const Id* from, Id* to, const std::int32_t* valid_tokens) const {
    return {.size = sizeof(tempod_batch),
            .ids = from,
            .slots = to,
            .valid_tokens = gap > 0 ? valid_tokens : nullptr,
            .ids_token_stride = gap > 0 ? 1 : 0,
            .ids_k_stride = gap > 0 ? tokens : 0,
            .slots_token_stride = top_k + gap,
            .slots_k_stride = 0,
            .id_bytes = sizeof(Id),
            .tokens = tokens,
            .top_k = top_k,
            .micro_batch = 0};
  }
  void route_on_gpu(int layer) {
    twins.gpu->route(layer, describe(gpu_ids.data, gpu_slots.data, gpu_valid.data), twins.stream);
  }
  void route_on_cpu(int layer) {
    twins.cpu->route(layer, describe(ids.data(), slots.data(), valid.data()), nullptr);
  }

  Twins& twins;
  int tokens, top_k, gap;
  std::vector<Id> ids, slots;
  std::vector<std::int32_t> valid;
  DeviceArray<Id> gpu_ids{ids}, gpu_slots{slots};
  DeviceArray<std::int32_t> gpu_valid{valid};
};

// The largest shape does not fit in shared memory, and the largest batch needs the kernel's loop.
template <typename Id>
void matches_its_twin_eagerly() {
  for (const auto& [experts, slots] :
       {std::pair{3, 7}, {256, 320}, {896, 1152}, {kMaxExperts, kMaxSlots}}) {
    Twins twins(experts, slots);
    for (const int tokens : {0, 1, 33, 1500, 20'000}) {
      for (const int gap : {0, 2}) {
        Batch<Id> batch(twins, tokens, gap == 0 ? 8 : 6, gap);
        twins.step(twins.steps << 31, [&] {
          batch.route_on_gpu(tokens % kLayers);
          batch.route_on_cpu(tokens % kLayers);
        });
        REQUIRE(batch.gpu_slots.get() == batch.slots);
        twins.plant_tables();
      }
    }
  }
}

void a_replayed_graph_sees_tables_placements_and_fallback() {
  Twins twins(256, 320);
  Batch<std::int32_t> batch(twins, 300, 8, 2);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  CUDA(cudaStreamBeginCapture(twins.stream, cudaStreamCaptureModeGlobal));
  for (int layer = 0; layer < kLayers; ++layer) batch.route_on_gpu(layer);
  bool refused = false;
  try {
    twins.gpu->begin_step(0, kGroupTokens, twins.stream);
  } catch (const InputError&) {
    refused = true;
  }
  CUDA(cudaStreamEndCapture(twins.stream, &graph));
  REQUIRE(refused);
  CUDA(cudaGraphInstantiate(&replay, graph));

  // The step's number stays the same, so that only what the test changes can change a pick.
  const auto play = [&](std::uint64_t number = 5) {
    twins.step(number, [&] {
      CUDA(cudaGraphLaunch(replay, twins.stream));
      for (int layer = 0; layer < kLayers; ++layer) batch.route_on_cpu(layer);
    });
    REQUIRE(batch.gpu_slots.get() == batch.slots);
    return batch.slots;
  };
  const auto baseline = play();
  REQUIRE(play() == baseline);
  REQUIRE(play(6) != baseline);
  twins.plant_tables();
  const auto first_table = play();
  REQUIRE(first_table != baseline);
  twins.plant_tables();
  REQUIRE(play() != first_table);
  twins.plant_tables(0);
  REQUIRE(play() == baseline);
  twins.rebalance(kLayers - 1);
  REQUIRE(play() != baseline);
  batch.gpu_valid.set(batch.valid = {7});
  play();
  CUDA(cudaGraphExecDestroy(replay));
  CUDA(cudaGraphDestroy(graph));
}

}  // namespace
}  // namespace tempod

int main() {
  using namespace tempod;
  int gpus = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&gpus); status != cudaSuccess || gpus == 0) {
    std::printf("SKIPPED: no GPU (%s)\n", cudaGetErrorString(status));
    return kSkipped;
  }
  try {
    matches_its_twin_eagerly<std::int32_t>();
    matches_its_twin_eagerly<std::int64_t>();
    a_replayed_graph_sees_tables_placements_and_fallback();
  } catch (const std::exception& error) {
    std::printf("FAILED: %s (%s)\n", error.what(), cudaGetErrorString(cudaGetLastError()));
    return EXIT_FAILURE;
  }
  std::printf("The kernels match their twin, eagerly and in a replayed graph.\n");
}
