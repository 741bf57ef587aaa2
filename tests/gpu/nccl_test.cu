// The reduction and the broadcast through NCCL, with one rank: all that fits on one GPU.

#include "client/include/tempod_nccl.h"
#include "proto/rules/cuts.h"
#include "tests/gpu/device.cuh"
#include "tests/gpu/like_ranks.h"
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

// The communicator has one rank, so in a group of two the reduce leaves one out.
Agreement agreement_after_probation(int ranks, ncclComm_t comm, cudaStream_t stream) {
  FakeDaemon daemon(with_same_step({ranks, ranks, 1, 1, 2}));
  const auto client =
      daemon.open_client(make_cuda_backend(), {tempod_nccl_collectives(comm), true, 4});
  client->set_placement(0, std::vector{0, 0}, stream);
  const DeviceArray ids(std::vector<std::int32_t>(8, 0)), slots(std::vector<std::int32_t>(8, -1));
  tempod_batch batch = batch_of({slots.data, slots.size});
  batch.ids = ids.data;
  for (int step = 0; step <= kProbationSteps; ++step) {
    client->begin_step(step, 0, stream);
    client->route(0, batch, stream);
    client->end_step(stream);
  }
  CUDA(cudaStreamSynchronize(stream));
  return client->probation()->agreement();
}

void checksums_are_reduced_with_the_counts(ncclComm_t comm, cudaStream_t stream) {
  REQUIRE(has_passed(agreement_after_probation(1, comm, stream), size_class_of(0, 1)));
  REQUIRE(agreement_after_probation(2, comm, stream) == kLatched);
}

}  // namespace
}  // namespace tempod

int main() {
  return tempod::run_on_gpu("Counts, checksums and tables pass through NCCL.", [] {
    ncclComm_t comm = nullptr;
    REQUIRE(ncclCommInitAll(&comm, 1, nullptr) == ncclSuccess);
    const tempod::Stream stream;
    tempod::counts_go_out_and_tables_come_back(comm, stream);
    tempod::checksums_are_reduced_with_the_counts(comm, stream);
    ncclCommDestroy(comm);
  });
}
