#include "tests/unit/server/four_ranks.h"

namespace tempod {
namespace {

using Catch::Contains;

Config refreshing_every(std::chrono::milliseconds period) {
  Config config;
  config.refresh = period;
  config.lease = std::max(config.lease, 2 * period);
  config.policy = Policy::kNearest;
  return config;
}

struct Experimented : FourRanks, PeriodSink {
  explicit Experimented(std::chrono::milliseconds refresh = std::chrono::milliseconds(10))
      : FourRanks(refreshing_every(refresh)) {
    play(8, 2, 8);
    request.set_second("static");
    request.set_spell_ms(50);
  }
  ~Experimented() override { running->stop_experiment(*this); }

  bool on_period(const v1::Spell& period) override {
    const std::lock_guard lock(mutex);
    periods.push_back(period);
    return reading;
  }
  void on_abort(const std::string& reason) override {
    const std::lock_guard lock(mutex);
    aborted = reason;
  }

  // Rank r takes r us more than its table does: 200 us if it is static's, else 100.
  void time_a_step(int first_rank = 0) {
    int number = 0;
    for (TestRank& rank : ranks) {
      const auto [row, version] = rank.row_and_version(8);
      const std::uint64_t us = (row.epoch != 0 ? 200 : 100) + number;
      if (number++ >= first_rank) rank.session.on_time({step, 8, version, 1000 * us});
    }
    ++step;
  }

  std::vector<v1::Spell> periods_so_far() {
    const std::lock_guard lock(mutex);
    return periods;
  }
  std::string why_aborted() {
    const std::lock_guard lock(mutex);
    return aborted;
  }
  bool has_own_tables() {
    settle();
    return hot_shares(ranks.back().row(8))[3] == 1 && group().experiment().empty();
  }

  const std::shared_ptr<Group> running = registry.running_group({}, "g");
  v1::ExperimentRequest request;
  std::atomic<bool> reading = true;
  std::mutex mutex;
  std::vector<v1::Spell> periods;
  std::string aborted;
};

}  // namespace

TEST_CASE("periods do not wait for the renewal of leases") {
  Experimented four(std::chrono::seconds(30));
  four.running->start_experiment(four.request, four);
  CHECK(eventually([&] {
    four.time_a_step();
    return four.periods_so_far().size() >= 8;
  }));
}

TEST_CASE_METHOD(Experimented,
                 "a period holds the slowest rank's times under its own policy alone") {
  CHECK_FALSE(ranks.front().wants_times);
  running->start_experiment(request, *this);
  REQUIRE(eventually([&] {
    time_a_step();
    return periods_so_far().size() >= 16;
  }));
  CHECK(ranks.front().wants_times);
  running->stop_experiment(*this);

  std::set<bool> leaders, timed;
  for (int i = 0; i < 16; ++i) {
    const v1::Spell& period = periods[i];
    CHECK(period.pair() == i / 2);
    CHECK(period.second() != periods[i ^ 1].second());
    CHECK(period.policy() == (period.second() ? "static" : "uniform"));
    if (i % 2 == 0) leaders.insert(period.second());
    for (const v1::SpellSteps& steps : period.steps()) {
      CHECK(steps.mean_us() == (period.second() ? 203 : 103));
      CHECK(steps.mean_group_tokens() == 8);
      CHECK(steps.baseline_us() > 0);
      CHECK(steps.makespan_us() >= steps.baseline_us());
      timed.insert(period.second());
    }
  }
  CHECK(leaders.size() == 2);
  CHECK(timed.size() == 2);
  CHECK(has_own_tables());
  CHECK(eventually([&] { return !ranks.front().wants_times; }));
}

TEST_CASE_METHOD(Experimented, "a step that a rank has not timed does not count") {
  running->start_experiment(request, *this);
  REQUIRE(eventually([&] {
    time_a_step(1);
    return periods_so_far().size() >= 2;
  }));
  for (const v1::Spell& period : periods_so_far()) CHECK(period.steps().empty());
}

TEST_CASE("a step that ends after its period still counts in it") {
  Experimented group;
  SolverPool pool(1, [] {});
  const Hello hello = hello_of(0);
  const auto tables = std::make_shared<GroupTables>(hello.shape, group.running->tables().costs(),
                                                    pool, budget_of(1));
  Experiment experiment(group.request, hello, *tables, group);
  const auto start = Clock::now();
  experiment.advance(start);
  const std::uint64_t first = tables->publish();
  experiment.advance(start + std::chrono::milliseconds(50));
  const std::uint64_t second = tables->publish();

  experiment.on_time({0, 8, first - 1, 1000}, 1);
  experiment.on_time({1, 8, first, 70'000}, 1);
  experiment.advance(start + std::chrono::milliseconds(60));
  CHECK(group.periods.empty());
  experiment.on_time({2, 8, second, 1000}, 1);
  experiment.advance(start + std::chrono::milliseconds(70));
  REQUIRE(group.periods.size() == 1);
  REQUIRE(group.periods[0].steps_size() == 1);
  CHECK(group.periods[0].steps(0).mean_us() == 70);
}

TEST_CASE_METHOD(Experimented, "an experiment gives way to the operator, and to a stuck reader") {
  running->start_experiment(request, *this);
  REQUIRE(eventually([&] { return !periods_so_far().empty(); }));
  SECTION("a freeze") { registry.set_frozen("g", true); }
  SECTION("a stuck reader") { reading = false; }
  CHECK(eventually([&] { return !why_aborted().empty(); }));
  CHECK(has_own_tables());
}

TEST_CASE_METHOD(Experimented, "an experiment is refused with the cause") {
  const auto start = [&] { running->start_experiment(request, *this); };
  registry.set_mode("g", Mode::kShadow);
  CHECK_THROWS_WITH(start(), Contains("tempoctl mode on"));
  registry.set_mode("g", Mode::kOn);
  registry.set_frozen("g", true);
  CHECK_THROWS_WITH(start(), Contains("tempoctl resume"));
  registry.set_frozen("g", false);
  request.set_first("static");
  CHECK_THROWS_WITH(start(), Contains("both policies are static"));
  request.clear_first();
  start();
  CHECK_THROWS_WITH(start(), Contains("an experiment is running"));
  ranks.clear();
  CHECK_THAT(why_aborted(), Contains("last rank has left"));
}

}  // namespace tempod
