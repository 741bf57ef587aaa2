#include <catch2/catch.hpp>

#include "kernels/cpu_route.h"
#include "kernels/layer_record.h"
#include "tests/support/random_layer.h"
#include "tests/unit/kernels/cuda_on_threads.h"

// These need the stand-ins above.
#include "kernels/route_kernel.cuh"
#include "kernels/step_kernels.cuh"

namespace tempod {

TEMPLATE_TEST_CASE("the route kernel's source, run on threads, matches its twin", "", std::int32_t,
                   std::int64_t) {
  using Id = TestType;
  const std::array kernels{route_kernel<Id, false, false>, route_kernel<Id, false, true>,
                           route_kernel<Id, true, false>, route_kernel<Id, true, true>};
  std::mt19937 random(5);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  for (int round = 0; round < 96; ++round) {
    const int experts = 1 + below(60), slots = experts + below(40);
    const int tokens = 1 + below(40), top_k = 1 + below(8), gap = below(2);
    const Replicas replicas(experts, random_phy2log(experts, slots, random));
    const LayerLayout layout(experts, slots);
    const auto record = make_layer_record(
        layout, replicas, cuts_of(replicas, random_shares(replicas, slots, random)));
    const auto ids = random_ids<Id>(tokens * top_k, experts, random);
    const std::int32_t valid = below(tokens + 10) - 2;
    const std::uint32_t seed = random();
    const std::uint8_t on = below(4);
    const bool by_slot = below(4) > 0;

    const auto outcome = [&](auto route) {
      std::vector<Id> routed(tokens * (top_k + gap), -99);
      std::vector<Count> counts(experts, 1), slot_counts(slots, 1);
      route(RouteCall{.ids = {ids.data(), gap > 0 ? 1 : top_k, gap > 0 ? tokens : 1},
                      .slots = {routed.data(), top_k + gap, 1},
                      .wide = sizeof(Id) == 8,
                      .tokens = tokens,
                      .top_k = top_k,
                      .valid_tokens = &valid,
                      .record = record.data(),
                      .layout = layout,
                      .step_seed = &seed,
                      .pass = 1,
                      .counts = counts.data(),
                      .slot_counts = by_slot ? slot_counts.data() : nullptr,
                      .slot_counts_on = &on,
                      .mask_padding = round % 3 == 0});
      return std::tuple(routed, counts, slot_counts);
    };
    const int blocks = 1 + below(3);
    const bool same = outcome(route_on_cpu) == outcome([&](const RouteCall& call) {
                        launch_on_threads(blocks, 5, [&] { kernels[round % 4](call); });
                      });
    REQUIRE(same);
  }
}

TEST_CASE("the write and begin kernels' source matches their twin") {
  const LayerLayout layout(9, 20);
  WriteCall write{};
  write.chunks = 3 * layout.chunks;
  std::fill_n(write.source, write.chunks, Chunk{7, 7, 7, 7});
  std::vector<Chunk> cuts(3 * layout.cut_chunks);
  for (std::uint32_t i = 0; i < cuts.size(); ++i) cuts[i] = {i, i, i, i};

  // The seed, 5 chunks of counts, and the records.
  std::vector<Chunk> threads(6 + write.chunks, {1, 1, 1, 1}), twin = threads;
  const auto begin = [&](std::vector<Chunk>& memory) {
    return BeginCall{42, &memory[0].x, &memory[1], 5, cuts.data(), &memory[6], layout, 3};
  };
  write.destination = &threads[6];
  launch_on_threads(8, 4, [&] { write_kernel(write); });
  launch_on_threads(2, 2, [&] { begin_kernel(begin(threads)); });
  const auto backend = make_cpu_backend();
  backend->write(&twin[6], std::span(write.source, write.chunks), nullptr);
  backend->begin_step(begin(twin), nullptr);
  CHECK(std::ranges::equal(std::as_bytes(std::span(threads)), std::as_bytes(std::span(twin))));
}

TEST_CASE("the end kernel's source stores its ticket only with the last block's counts") {
  const std::vector<Chunk> counts(50, {1, 2, 3, 4});
  std::vector<Chunk> host(50);
  std::uint64_t ticket = 0;
  unsigned blocks_done = 0;
  std::atomic<int> early = 0;
  launch_on_threads(3, 4, [&] {
    early += ticket != 0;
    end_kernel({counts.data(), 50, host.data(), 9, &ticket}, &blocks_done);
  });
  CHECK(early == 0);
  CHECK(ticket == 9);
  CHECK(blocks_done == 0);
  CHECK(std::ranges::count(host, 4, &Chunk::w) == 50);
}

}  // namespace tempod
