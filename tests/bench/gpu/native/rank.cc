// The real client behind a stand-in daemon, for rank.py. Arrays are contiguous.
#include "client/client.h"
#include "daemon/solver/batch/same_step.h"
#include "proto/base/eventually.h"
#include "proto/rules/cuts.h"
#include "proto/rules/size_class.h"
#include "tests/bench/gpu/native/guarded.h"
#include "tests/bench/gpu/native/packed_cost.h"
#include "tests/bench/gpu/native/stand_in.h"
#include "tests/gpu/like_ranks.h"

namespace tempod {

class BenchRank {
 public:
  BenchRank(const GroupShape& shape, std::span<const std::int32_t> phy2log, bool cuda, void* stream)
      : shape_(shape),
        phy2log_(phy2log.begin(), phy2log.end()),
        others_(make_backend(cuda), shape.ranks),
        client_(make_backend(cuda), StandIn::connect, {}, {"bench", daemon_.launch_id(), 0, shape},
                shape.same_step ? others_.exchange_config() : ExchangeConfig{}) {
    for (int layer = 0; layer < shape_.layers; ++layer) {
      client_.set_placement(layer, placement(layer), stream);
    }
    deliver({});
  }

  Client& client() { return client_; }

  // `shares` is [layers][slots]. With a `cost`, the rows have their layers searched.
  void set_tables(std::uint64_t group_tokens, const double* shares, const double* cost,
                  int rounds) {
    std::vector<TableRow> rows;
    for (int layer = 0; layer < shape_.layers; ++layer, shares += shape_.slots) {
      const auto phy2log = placement(layer);
      const Placement placed(shape_.ranks, shape_.experts, {phy2log.begin(), phy2log.end()});
      rows.push_back(
          {size_class_of(group_tokens, shape_.ranks), layer, epoch_of(phy2log),
           cuts_of(placed.replicas(), Shares(shares, shares + shape_.slots)),
           cost != nullptr ? search_words(placed, cluster_of(cost), rounds) : SearchWords{}});
    }
    deliver(std::move(rows));
  }

  void await_counts(std::int64_t steps, Count* latest) const {
    if (!eventually([&] { return daemon_.arrivals().steps >= steps; })) {
      refuse("the counts of only ", daemon_.arrivals().steps, " of ", steps, " steps arrived");
    }
    std::ranges::copy(daemon_.arrivals().latest_counts, latest);
  }

 private:
  static std::unique_ptr<Backend> make_backend(bool cuda) {
    return cuda ? make_cuda_backend() : make_cpu_backend();
  }

  std::span<const std::int32_t> placement(int layer) const {
    return std::span(phy2log_).subspan(layer * shape_.slots, shape_.slots);
  }

  void deliver(std::vector<TableRow> rows) {
    const std::uint64_t version = daemon_.publish(std::move(rows));
    if (!eventually([&] { return client_.link().state().version == version; })) {
      refuse("the client did not take the tables: ", client_.link().state().error);
    }
  }

  const GroupShape shape_;
  const std::vector<std::int32_t> phy2log_;  // [layers][slots]
  StandIn daemon_;
  LikeRanks others_;
  Client client_;
};

extern "C" {

const char* tempod_bench_open(int ranks, int layers, int experts, int slots,
                              const std::int32_t* phy2log, int same_step, int cuda, void* stream,
                              BenchRank** rank) {
  return guarded([&] {
    GroupShape shape{ranks, ranks, layers, experts, slots};
    if (same_step != 0) shape = with_same_step(shape);
    shape.validate();
    if (shape.same_step && !SearchLayout(ranks, experts, slots).fits()) {
      refuse("a layer of this shape is too large for same-step");
    }
    *rank = new BenchRank(shape, std::span(phy2log, layers * slots), cuda != 0, stream);
  });
}

const char* tempod_bench_close(BenchRank* rank) {
  return guarded([&] { delete rank; });
}

const char* tempod_bench_set_tables(BenchRank* rank, int group_tokens, const double* shares,
                                    const double* cost, int rounds) {
  return guarded([&] { rank->set_tables(group_tokens, shares, cost, rounds); });
}

const char* tempod_bench_begin_step(BenchRank* rank, int step, int group_tokens, void* stream) {
  return guarded([&] { rank->client().begin_step(step, group_tokens, stream); });
}

const char* tempod_bench_route(BenchRank* rank, int layer, const std::int32_t* ids,
                               std::int32_t* slots, int tokens, int top_k,
                               const std::int32_t* valid_tokens, std::int32_t* slot_counts,
                               const std::uint8_t* slot_counts_on, void* stream) {
  tempod_batch batch{};
  batch.size = sizeof batch;
  batch.ids = ids;
  batch.slots = slots;
  batch.valid_tokens = valid_tokens;
  batch.id_bytes = sizeof *ids;
  batch.tokens = tokens;
  batch.top_k = top_k;
  batch.slot_counts = slot_counts;
  batch.slot_counts_on = slot_counts_on;
  return guarded([&] { rank->client().route(layer, batch, stream); });
}

const char* tempod_bench_end_step(BenchRank* rank, void* stream) {
  return guarded([&] { rank->client().end_step(stream); });
}

const char* tempod_bench_layers_on_table(BenchRank* rank, int* layers) {
  return guarded([&] { *layers = rank->client().link().acknowledged().layers_on_table; });
}

const char* tempod_bench_probation_steps(int* steps) {
  return guarded([&] { *steps = kProbationSteps; });
}

const char* tempod_bench_await_counts(BenchRank* rank, int steps, Count* latest) {
  return guarded([&] { rank->await_counts(steps, latest); });
}

}  // extern "C"
}  // namespace tempod
