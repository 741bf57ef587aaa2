// A seeded layer and batch for the same-step kernel, and all that one call of it leaves behind.
#pragma once

#include <random>

#include "daemon/solver/batch/same_step.h"
#include "kernels/same_step/cpu_route.h"
#include "kernels/same_step/record.h"
#include "tests/support/random_layer.h"

namespace tempod {

template <typename Id>
struct SearchedBatch {
  struct Outcome {
    std::vector<Id> slots;  // [tokens][top_k]
    std::vector<Count> counts, slot_counts;
    std::uint32_t checksum;

    bool operator==(const Outcome&) const = default;
  };

  // Replicas may share a rank, slots may be empty, b2 may exceed b, and speeds may differ.
  SearchedBatch(int seed, int most_tokens)
      : random(seed),
        ranks(2 + below(7)),
        experts(4 + below(40)),
        slots((experts + ranks + below(40)) / ranks * ranks),
        tokens(1 + below(most_tokens)),
        top_k(1 + below(4)),
        placement(ranks, experts, random_phy2log(experts, slots, random)),
        table(random_shares(placement.replicas(), slots, random)),
        layout(ranks, experts, slots),
        valid(tokens) {
    for (double* term : {&cluster.cost.a, &cluster.cost.b, &cluster.cost.c}) *term = below(20);
    cluster.cost.b2 = below(8);
    cluster.cost.beta = below(6) / 8.0;
    cluster.cost.tile = 1 << below(8);
    for (int rank = 0; seed % 3 == 0 && rank < ranks; ++rank) {
      cluster.speeds.push_back(0.5 + below(16) / 10.0);
    }
    set_table(cuts_of(placement.replicas(), table), search_words(placement, cluster, rounds));

    // Skewed, and distinct within a token as a router's are.
    std::vector<Id> order(experts);
    std::iota(order.begin(), order.end(), 0);
    for (int token = 0; token < tokens; ++token) {
      std::ranges::sort(order);
      for (int k = 0; k < top_k; ++k) {
        std::swap(order[k], order[k + below(1 + below(experts - k))]);
        ids.push_back(order[k]);
        weights.push_back(random());
      }
    }
  }

  int below(int bound) { return static_cast<int>(random() % bound); }

  void set_table(std::span<const std::uint16_t> cuts, const SearchWords& words) {
    record = make_search_record(layout, placement.replicas(), cuts);
    write_search(layout.layer(), words, &record[layout.layer().cuts_at]);
  }

  // Repeated ids, ids that are not routed, padding, and any step flags and layout.
  void make_untidy() {
    const auto others = random_ids<Id>(ids.size(), experts, random);
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = below(4) == 0 ? others[i] : ids[i];
    valid = below(tokens + tokens / 2 + 3) - 1;
    mask_padding = below(2) == 0;
    counts_slots = below(2) == 0;
    in_place = below(2) == 0;
    transposed = !in_place && below(2) == 0;
    wide_weights = below(2) == 0;
    step_flags = std::array<std::uint32_t, 6>{
        0, kCheckIds | kCheckWeights, step_flags, step_flags, step_flags, step_flags}[below(6)];
    if (below(8) == 0) set_table(cuts_of(placement.replicas(), table), {});
  }

  // `route` takes a RouteCall and a SameStepCall.
  template <typename Route>
  Outcome outcome(Route route) const {
    Outcome out{ids, std::vector<Count>(experts), std::vector<Count>(slots), 0};
    std::vector<Id> given = ids;
    for (int i = 0; transposed && i < tokens * top_k; ++i) {
      given[i % top_k * tokens + i / top_k] = ids[i];
    }
    RankChecks checks{};
    checks.step_flags = step_flags;
    std::vector<Chunk> scratch(scratch_chunks_for(layout), {7, 7, 7, 7});
    route(RouteCall{.ids = {in_place ? out.slots.data() : given.data(), transposed ? 1 : top_k,
                            transposed ? tokens : 1},
                    .slots = {out.slots.data(), top_k, 1},
                    .wide = sizeof(Id) == 8,
                    .tokens = tokens,
                    .top_k = top_k,
                    .valid_tokens = &valid,
                    .record = record.data(),
                    .layout = layout.layer(),
                    .step_seed = &step_seed,
                    .pass = 2,
                    .counts = out.counts.data(),
                    .slot_counts = counts_slots ? out.slot_counts.data() : nullptr,
                    .mask_padding = mask_padding},
          SameStepCall{layout, &checks, scratch.data(), {weights.data(), top_k, 1}, wide_weights});
    out.checksum = checks.step_checksum;
    return out;
  }

  Outcome on_twin(bool vectors = true) const {
    return outcome([vectors](const RouteCall& call, const SameStepCall& step) {
      route_same_step_on_cpu(call, step, vectors);
    });
  }

  std::mt19937 random;
  const int ranks, experts, slots, tokens, top_k;
  const int rounds = tokens > kSegmentTokens ? kFullRounds : below(2) * 3;
  const Placement placement;
  const Shares table;
  const SearchLayout layout;
  Cluster cluster;
  std::vector<Chunk> record;
  std::vector<Id> ids;
  std::vector<std::uint32_t> weights;
  std::int32_t valid;
  std::uint32_t step_flags = kCheckIds | kSearch;
  std::uint32_t step_seed = 11;
  bool mask_padding = false, counts_slots = false, in_place = false, transposed = false;
  bool wide_weights = true;
};

}  // namespace tempod
