// A root whose collectives stand in for one other rank.
#include <catch2/catch.hpp>

#include "proto/rules/cuts.h"
#include "tests/support/fake_daemon.h"
#include "tests/support/id_batch.h"
#include "tests/unit/client/queued_backend.h"

namespace tempod {
namespace {

using Row = std::vector<std::int32_t>;

constexpr GroupShape kShape{.ranks = 2,
                            .ranks_per_node = 2,
                            .layers = 1,
                            .experts = 2,
                            .slots = 4,
                            .micro_batches = 2,
                            .ranks_per_source = 2,
                            .ranks_per_reporter = 2,
                            .same_step = true};
const Row kPlacement{0, 1, 0, 1};
constexpr int kEvery = 4;

// The table puts both experts on rank 0, and a search puts one on each rank.
TableRow searched_row(int size_class) {
  return {size_class,
          0,
          epoch_of(kPlacement),
          std::vector<std::uint16_t>(4, kWholeShare),
          {128, 0, 0, 1000, 0, 0, 1, 0, 1000, 0, 0, 1}};
}

struct Root {
  enum class Peer { kAgrees, kDiffers, kIsLeftOut };

  Root() {
    const auto broadcast = [](void*, void*, std::size_t, void*) { return 0; };
    const auto reduce = [](void* context, std::int32_t* sums, std::size_t count, void*) {
      Root& root = *static_cast<Root*>(context);
      root.device->synchronize();
      for (std::size_t i = 0; i < count && root.peer != Peer::kIsLeftOut; ++i) sums[i] *= 2;
      sums[0] += root.peer == Peer::kDiffers;
      return 0;
    };
    auto backend = std::make_unique<QueuedBackend>();
    device = backend.get();
    client = daemon.open_client(std::move(backend), {.collectives = {0, this, broadcast, reduce},
                                                     .exchange_every = kEvery});
    client->set_placement(0, kPlacement, nullptr);
    daemon.plant(*client, {searched_row(3), searched_row(5)});
  }

  bool route_is_searched(int micro_batch = 0) {
    Row ids{0, 1};
    tempod_batch batch = batch_of(ids);
    batch.micro_batch = micro_batch;
    client->route(0, batch, nullptr);
    device->synchronize();
    return ids == Row{0, 3} || ids == Row{2, 1};
  }

  // How many of these steps are searched.
  int play(int steps, int size_class = 3) {
    int searched = 0;
    for (const int end = step + steps; step < end; ++step) {
      client->begin_step(step, 1 << size_class, nullptr);
      searched += route_is_searched(step % 2);
      client->end_step(nullptr);
    }
    return searched;
  }

  Peer peer = Peer::kAgrees;
  FakeDaemon daemon{kShape};
  QueuedBackend* device = nullptr;
  std::unique_ptr<Client> client;
  int step = 0;
};

}  // namespace

TEST_CASE_METHOD(Root, "each size class routes by its table until 32 of its steps have agreed") {
  CHECK(play(kProbationSteps) == 0);
  CHECK(client->link().acknowledged() == Ack{2, 1});
  CHECK(play(kEvery) == kEvery);
  CHECK(client->link().acknowledged() == Ack{2, 1, 0, 1, 1 << 3});
  CHECK(play(kProbationSteps, 5) == 0);
  CHECK(play(1, 5) + play(1, 3) == 2);
}

TEST_CASE_METHOD(Root, "steps with no ids do not count towards probation") {
  for (; step < 2 * kProbationSteps; ++step) {
    client->begin_step(step, 8, nullptr);
    client->end_step(nullptr);
  }
  CHECK(play(kProbationSteps) == 0);
  CHECK(play(1) == 1);
}

TEST_CASE_METHOD(Root, "one mismatch ends the search at the next exchange, for good") {
  const int steps_before = GENERATE(as<int>(), kEvery, 2 * kProbationSteps);
  play(steps_before);
  peer = GENERATE(Peer::kDiffers, Peer::kIsLeftOut);
  CHECK(play(kEvery) == 0);
  peer = Peer::kAgrees;
  daemon.plant(*client, {searched_row(3)});
  CHECK(play(3 * kProbationSteps) == 0);
  CHECK(client->link().acknowledged() == Ack{3, 1, 0, 0, kLatched});
}

TEST_CASE_METHOD(Root, "a route outside a step, which no rank checks, goes by the table") {
  play(kProbationSteps);
  CHECK(play(1) == 1);
  CHECK_FALSE(route_is_searched());
  CHECK(play(1) == 1);
}

TEST_CASE_METHOD(Root, "an engine whose step numbers skip an exchange stops searching meanwhile") {
  CHECK(play(kProbationSteps + kEvery) == kEvery);
  ++step;
  CHECK(play(kEvery - 1) == 0);
  CHECK(play(kEvery) == kEvery);
}

TEST_CASE_METHOD(Root, "steps that are not ended are checked all the same") {
  for (; step < kProbationSteps; ++step) {
    client->begin_step(step, 8, nullptr);
    route_is_searched();
  }
  CHECK(play(1) == 1);
}

TEST_CASE_METHOD(Root, "the search has the table's lease, and needs no second probation") {
  play(kProbationSteps + 1);
  daemon.plant(*client, {}, 0);
  CHECK(play(kEvery - 1) == kEvery - 1);
  play(kEvery);
  CHECK(client->link().acknowledged().layers_on_table == 0);
  CHECK(play(40) < 30);  // the uniform split puts the experts apart by chance
  daemon.plant(*client, {});
  CHECK(play(40) == 40);
}

TEST_CASE_METHOD(Root, "a row whose search is invalid is not used") {
  TableRow row = searched_row(3);
  SECTION("a tile of 0") { row.search[kTileWord] = 0; }
  SECTION("too many rounds") { row.search[kRoundsWord] = kMaxSearchRounds + 1; }
  SECTION("a rank too many") { row.search.resize(search_words_for(3)); }
  daemon.plant(*client, {row});
  play(kEvery);
  CHECK(client->link().acknowledged().layers_on_table == 0);
}

}  // namespace tempod
