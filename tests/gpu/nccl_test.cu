// The reduction and the broadcast through NCCL, with one rank: all that fits on one GPU.

#include "client/include/tempod_nccl.h"
#include "proto/common/cuts.h"
#include "tests/gpu/device.cuh"
#include "tests/support/fake_daemon.h"
#include "tests/support/id_batch.h"

namespace tempod {
namespace {

void counts_go_out_and_tables_come_back(ncclComm_t comm, cudaStream_t stream) {
  constexpr int kIds = 500, kEvery = 4;
  const std::vector<std::int32_t> phy2log{0, 0, 0};
  FakeDaemon daemon({.ranks = 1, .ranks_per_node = 1, .layers = 1, .experts = 1, .slots = 3});
  const auto client =
      daemon.open_client(make_cuda_backend(), {tempod_nccl_collectives(comm), true, kEvery});
  client->set_placement(0, phy2log, stream);

  const DeviceArray ids(std::vector<std::int32_t>(kIds, 0));
  const DeviceArray slots(std::vector<std::int32_t>(kIds, -1));
  tempod_batch batch = batch_of({slots.data, kIds});
  batch.ids = ids.data;
  const Graph graph(stream, [&] { client->route(0, batch, stream); });
  std::uint64_t step = 0;
  const auto tokens_in_last_slot = [&] {
    for (int i = 0; i < kEvery; ++i) {
      client->begin_step(step++, 1, stream);
      graph.replay();
      client->end_step(stream);
    }
    return std::ranges::count(slots.get(), 2);
  };

  REQUIRE(tokens_in_last_slot() < kIds / 2);
  daemon.plant(*client, {{size_class_of(1, 1), 0, epoch_of(phy2log), {0, 0, kWholeShare}}});
  REQUIRE(tokens_in_last_slot() == kIds);
  const auto steps = daemon.steps(kEvery);
  REQUIRE(steps.size() == kEvery && steps.back().counts == std::vector<Count>{kIds});
  daemon.plant(*client, {}, 0);
  REQUIRE(tokens_in_last_slot() < kIds / 2);
}

}  // namespace
}  // namespace tempod

int main() {
  return tempod::run_on_gpu("Counts and tables pass through NCCL.", [] {
    ncclComm_t comm = nullptr;
    cudaStream_t stream = nullptr;
    REQUIRE(ncclCommInitAll(&comm, 1, nullptr) == ncclSuccess);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    tempod::counts_go_out_and_tables_come_back(comm, stream);
    ncclCommDestroy(comm);
  });
}
