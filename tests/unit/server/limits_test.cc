#include <future>

#include "tests/unit/server/four_ranks.h"

namespace tempod {
namespace {

using Catch::Contains;

constexpr GroupShape kDeepSeek{
    .ranks = 8, .ranks_per_node = 8, .layers = 58, .experts = 256, .slots = 288};

struct NoPeriods final : PeriodSink {
  bool on_period(const v1::Spell&) override { return true; }
  void on_abort(const std::string&) override {}
};

// One rank of a group, with a pool that the test can block.
struct LoneGroup {
  LoneGroup() { group.join(hello, {0}, "test"); }

  void play(int steps, std::uint64_t group_tokens = 8) {
    const std::vector<Count> counts(hello.shape.step_counts(), 1);
    for (int i = 0; i < steps; ++i) group.on_step(0, {step++, group_tokens, counts}, 0);
  }
  std::uint64_t lease_ms_at(Clock::time_point now) {
    return group.renewal(group.advance(now), std::chrono::seconds(1)).lease_ms;
  }
  v1::GroupStatus status() const {
    v1::GroupStatus shown;
    group.describe(shown, {});
    return shown;
  }

  const Hello hello{
      "g", "1", 0, {.ranks = 1, .ranks_per_node = 1, .layers = 2, .experts = 5, .slots = 8}};
  const std::shared_ptr<MemoryBudget> budget = budget_of(1);
  SolverPool pool{1, [] {}};
  Group group{hello, costs_for(hello, {}), 1e9, pool, budget};
  std::uint64_t step = 0;
};

}  // namespace

TEST_CASE(
    "a group that does not fit in the memory budget is refused, and its neighbour is served") {
  FourRanks four;
  const GroupShape huge{
      .ranks = 4096, .ranks_per_node = 8, .layers = 32, .experts = 1024, .slots = 8192};
  CHECK_THROWS_WITH(TestRank(four.registry, {"huge", "1", 0, huge}),
                    Contains("needs about") && Contains("raise memory_mb"));
  four.switch_to(Policy::kStatic);
  four.play(8, 2, 8);
  CHECK(four.ranks.front().row(8).epoch != 0);
}

TEST_CASE("the default budget holds the sizes that tempod is measured at") {
  const auto budget = budget_of(1024);
  GroupShape large = kDeepSeek;
  large.ranks = large.slots = 320;
  std::list<MemoryShare> shares;
  shares.emplace_back(budget, large);
  for (int group = 0; group < 8; ++group) shares.emplace_back(budget, kDeepSeek);
  for (MemoryShare& share : shares) {
    for (int size_class = 0; size_class < kSizeClasses; ++size_class) CHECK(share.add_size_class());
  }
  shares.clear();
  CHECK(budget->used == 0);
}

TEST_CASE("a launch that has ended gives its memory to the next") {
  Config config;
  config.memory_mb = 6;
  GroupRegistry registry(config);
  const auto first = registry.join({"g", "1", 0, kDeepSeek}, {0}, "test").get();
  CHECK_THROWS_WITH(registry.join({"g", "2", 0, kDeepSeek}, {0}, "test"), Contains("memory_mb"));
  first->leave(0);
  CHECK_NOTHROW(registry.join({"g", "2", 0, kDeepSeek}, {0}, "test"));
}

TEST_CASE_METHOD(LoneGroup,
                 "a size class that does not fit keeps the baseline, and status says so") {
  group.on_placement(0, 0, kBefore);
  budget->limit = budget->used.load();
  play(1);
  play(1, 4096);
  CHECK(status().size_classes_size() == 1);
  CHECK_THAT(status().note(), Contains("raise memory_mb"));
  budget->limit = kMegabyte;
  play(1, 4096);
  CHECK(status().size_classes_size() == 2);
  CHECK(status().health() != "stalled");
}

TEST_CASE_METHOD(LoneGroup, "tables that a stalled solver cannot check lose their lease") {
  group.on_placement(0, 0, kBefore);
  std::promise<void> release;
  std::promise<void> started;
  pool.submit(this, this, [&] {
    started.set_value();
    release.get_future().wait();
  });
  started.get_future().wait();
  play(kRefreshBatches);
  const auto later = Clock::now() + 2 * GroupTables::kLongestSolveWait;
  CHECK(lease_ms_at(Clock::now()) == 1000);
  CHECK(lease_ms_at(later) == 0);
  release.set_value();
  CHECK(eventually([&] { return lease_ms_at(later) == 1000; }));
}

TEST_CASE("a step that cannot be recorded for lack of memory is dropped") {
  const GroupShape shape{.ranks = 1, .ranks_per_node = 1, .layers = 1, .experts = 1, .slots = 1};
  StepAssembler assembler(shape, [](const WholeStep&) { throw std::bad_alloc(); });
  assembler.set_live(0, true);
  const std::vector<Count> counts{1};
  for (std::uint64_t step = 0; step < 3; ++step) assembler.add(0, {step, 1, counts}, Clock::now());
  CHECK_THAT(assembler.drop_reason(), Contains("out of memory"));
}

TEST_CASE_METHOD(LoneGroup, "an experiment in a group without replicas is refused at once") {
  group.on_placement(0, 0, Row{0, 1, 2, 3, 4, -1, -1, -1});
  NoPeriods sink;
  CHECK_THROWS_WITH(group.start_experiment({}, sink),
                    Contains("no expert of the group has a replica"));
}

}  // namespace tempod
