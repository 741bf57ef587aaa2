// The same-step kernel against its twin, through the real client. It is all repeated under
// compute-sanitizer, so batches are few and small.
#pragma once

#include "tests/gpu/twins.h"

namespace tempod {

inline GroupShape same_step_shape(int ranks, int experts, int slots) {
  return with_same_step({ranks, ranks, kLayers, experts, slots, /*micro_batches=*/2});
}

// Ranks of three speeds. Small batches are bound by memory, and large ones by compute.
inline SearchWords unequal_costs(int ranks, std::uint32_t rounds) {
  SearchWords words{/*tile=*/32, rounds};
  for (int rank = 0; rank < ranks; ++rank) {
    for (const int cost : {500, 150, 50, 500, 8}) words.push_back(cost * (8 + rank % 3));
  }
  return words;
}

inline Agreement agreement_of(const Twins& twins) {
  REQUIRE(twins.gpu->probation()->agreement() == twins.cpu->probation()->agreement());
  return twins.gpu->probation()->agreement();
}

template <typename Id>
std::vector<Id> play_step(Twins& twins, Batch<Id>& batch) {
  twins.step(0, [&] { batch.route_on_both(0); });
  REQUIRE(batch.matches());
  return batch.slots;
}

inline void pass_probation(Twins& twins) {
  Batch<std::int32_t> batch(twins, {4, 8, 0});
  for (int step = 0; !has_passed(agreement_of(twins), twins.size_class()); ++step) {
    REQUIRE(step <= kProbationSteps);
    play_step(twins, batch);
  }
}

// On both sides of a segment's edge. Each step has a micro-batch of either width.
inline void play_every_form(Twins& twins) {
  for (const int tokens : {1, 33, kSegmentTokens, kSegmentTokens + 1, 1100}) {
    for (const int gap : {0, 2}) {
      const int layer = tokens % kLayers;
      // At top-10, a full segment has more ids than its threads keep in registers.
      Batch<std::int32_t> narrow(twins, {tokens, gap == 0 ? 8 : 10, gap, gap == 0, 0, 4 - gap});
      Batch<std::int64_t> wide(twins, {tokens, gap == 0 ? 10 : 6, gap, gap > 0, 1, 2 + gap});
      twins.step(twins.steps, [&] {
        narrow.route_on_both(layer);
        wide.route_on_both(layer);
      });
      REQUIRE(narrow.matches());
      REQUIRE(wide.matches());
    }
  }
}

// By the table, with weights in the checksum; then searched, without and with rounds of moves.
inline void matches_its_twin_in_every_mode(Twins& twins) {
  twins.plant_tables();
  twins.plant_search(unequal_costs(twins.shape.ranks, 0));
  play_every_form(twins);
  REQUIRE(agreement_of(twins) == 0);
  pass_probation(twins);
  play_every_form(twins);
  twins.plant_search(unequal_costs(twins.shape.ranks, 16));
  play_every_form(twins);
  REQUIRE(twins.gpu->link().acknowledged().layers_searched == kLayers);
}

inline void matches_its_twin_with_two_replicas_on_a_rank() {
  Twins twins(same_step_shape(2, 3, 8));
  for (int layer = 0; layer < kLayers; ++layer) twins.place(layer, {0, 0, 1, 2, 0, 1, 1, -1});
  matches_its_twin_in_every_mode(twins);
}

inline void matches_its_twin_past_48_kb_and_with_fewer_starts() {
  const SearchLayout layout(64, 256, 320);
  REQUIRE(layout.fits() && layout.chunks * sizeof(Chunk) > 48 << 10 && layout.starts < kMostStarts);
  Twins twins(same_step_shape(layout.ranks, layout.experts, layout.slots));
  matches_its_twin_in_every_mode(twins);
}

inline void rounds_move_tokens_and_a_huge_batch_goes_by_the_table() {
  Twins twins(same_step_shape(8, 64, 96));
  twins.plant_tables();
  pass_probation(twins);
  Batch<std::int32_t> prefill(twins, {1100, 8, 0});
  Batch<std::int32_t> huge(twins, {kMostSegments * kSegmentTokens + 1, 1, 0});
  const auto by_table = play_step(twins, huge);
  twins.plant_search(unequal_costs(8, 0));
  const auto started = play_step(twins, prefill);
  twins.plant_search(unequal_costs(8, 16));
  REQUIRE(play_step(twins, prefill) != started);
  REQUIRE(play_step(twins, huge) == by_table);
}

inline void one_graph_goes_from_table_to_search_to_latched(int tokens) {
  Twins twins(same_step_shape(8, 256, 288));
  Batch<std::int32_t> batch(twins, {tokens, 8, 2});
  const Graph graph(twins.stream, [&] { batch.route_on_gpu(0); });
  // The step's number stays the same, so that only what the test changes can change a pick.
  const auto play = [&] {
    twins.step(5, [&] {
      graph.replay();
      batch.route_on_cpu(0);
    });
    REQUIRE(batch.matches());
    return batch.slots;
  };
  const SearchWords search = unequal_costs(8, 16);
  twins.plant_tables();
  const auto by_table = play();
  twins.plant_search(search);
  for (int step = 1; step < kProbationSteps; ++step) REQUIRE(play() == by_table);
  REQUIRE(agreement_of(twins) == 0);

  const auto searched = play();
  REQUIRE(searched != by_table && has_passed(agreement_of(twins), twins.size_class()));
  twins.plant_search({});
  REQUIRE(play() == by_table);
  twins.plant_search(search);
  REQUIRE(play() == searched);

  for (const bool strays : {true, false}) {
    twins.gpu_ranks.one_strays = twins.cpu_ranks.one_strays = strays;
    REQUIRE(play() == by_table && agreement_of(twins) == kLatched);
  }
}

inline void test_same_step() {
  for (const int experts : {256, 1200}) {  // fewer and more than a block has threads
    Twins twins(same_step_shape(8, experts, experts + 32));
    matches_its_twin_in_every_mode(twins);
  }
  matches_its_twin_with_two_replicas_on_a_rank();
  matches_its_twin_past_48_kb_and_with_fewer_starts();
  rounds_move_tokens_and_a_huge_batch_goes_by_the_table();
  one_graph_goes_from_table_to_search_to_latched(65);
  one_graph_goes_from_table_to_search_to_latched(600);
}

}  // namespace tempod
