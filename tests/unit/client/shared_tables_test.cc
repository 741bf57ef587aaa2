#include <catch2/catch.hpp>

#include <cstring>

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
                            .experts = 1,
                            .slots = 16,
                            .ranks_per_source = 2,
                            .ranks_per_reporter = 2};
const Row kPlacement(16, 0);

// Size class c sends every token to slot c.
std::vector<TableRow> tables_for(std::initializer_list<int> size_classes) {
  std::vector<TableRow> rows;
  for (const int size_class : size_classes) {
    std::vector<std::uint16_t> cuts(16, kWholeShare);
    std::fill_n(cuts.begin(), size_class, 0);
    rows.push_back({size_class, 0, epoch_of(kPlacement), cuts});
  }
  return rows;
}

// A root whose broadcast has nobody to reach, and returns `result`.
struct Root {
  explicit Root(std::unique_ptr<Backend> backend = make_cpu_backend()) {
    const auto broadcast = [](void* context, void*, std::size_t, void*) {
      return *static_cast<int*>(context);
    };
    client = daemon.open_client(
        std::move(backend), {.collectives = {0, &result, broadcast, nullptr}, .exchange_every = 2});
    client->set_placement(0, kPlacement, nullptr);
  }

  void play(int size_class, Row& ids) {
    client->begin_step(step++, 1 << size_class, nullptr);
    client->route(0, batch_of(ids), nullptr);
    client->end_step(nullptr);
  }
  bool on_table(int size_class) {
    Row ids(40, 0);
    play(size_class, ids);
    return ids == Row(40, size_class);
  }

  int result = 0;
  FakeDaemon daemon{kShape};
  std::unique_ptr<Client> client;
  std::uint64_t step = 0;
};

}  // namespace

TEST_CASE_METHOD(Root, "shared tables change only at an exchange, even when the lease ends") {
  CHECK_FALSE(on_table(3));
  daemon.plant(*client, tables_for({3}));
  CHECK_FALSE(on_table(3));
  CHECK(on_table(3));
  CHECK(client->link().acknowledged() == Ack{2, 1});
  daemon.plant(*client, {}, 0);
  CHECK(on_table(3));
  CHECK_FALSE(on_table(3));
  CHECK(eventually([&] { return client->link().acknowledged() == Ack{0, 0, 1}; }));
}

TEST_CASE_METHOD(Root, "a step's time names no version while its class waits for a broadcast") {
  daemon.wants_times = true;
  daemon.plant(*client, tables_for({3, 5}));
  CHECK(on_table(3));
  CHECK_FALSE(on_table(5));
  CHECK(on_table(5));
  daemon.plant(*client, {{5, 0, 0}});
  CHECK(on_table(5));
  CHECK_FALSE(on_table(5));
  std::vector<std::uint64_t> versions;
  for (const StepTime& time : daemon.times(5)) versions.push_back(time.version);
  CHECK(versions == std::vector<std::uint64_t>{2, 0, 2, 2, 3});
}

TEST_CASE_METHOD(Root, "a class that changes all the time does not starve the others") {
  daemon.plant(*client, tables_for({1, 5, 9}));
  for (int exchange = 0; exchange < 6; ++exchange) {
    daemon.plant(*client, tables_for({9}));
    CHECK(on_table(9));
    CHECK(on_table(9));
  }
  step = 1;
  CHECK(on_table(1));
  step = 1;
  CHECK(on_table(5));
}

TEST_CASE("a staged broadcast is not rewritten while a device that is behind may still read it") {
  auto backend = std::make_unique<QueuedBackend>();
  QueuedBackend& device = *backend;
  Root root(std::move(backend));
  root.daemon.plant(*root.client, tables_for({1, 2, 3}));
  std::vector<Row> steps(8, Row(40, 0));
  for (int step = 0; step < 8; ++step) {
    if (step == 6) device.synchronize();
    root.play(std::min(1 + step / 2, 3), steps[step]);
  }
  device.synchronize();
  CHECK(steps[0] == Row(40, 1));
  CHECK(steps[2] == Row(40, 2));
  CHECK(steps[4] != Row(40, 3));
  CHECK(steps[6] == Row(40, 3));
}

TEST_CASE_METHOD(Root, "a collective that fails is reported") {
  result = 5;
  CHECK_THROWS_WITH(on_table(1), "the engine's broadcast failed with code 5");
}

}  // namespace tempod
