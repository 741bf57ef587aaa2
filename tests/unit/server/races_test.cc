// Every kind of caller at once. It is written for `make tsan`, and finds deadlocks in any build.
#include <spdlog/spdlog.h>

#include <future>

#include "tests/unit/server/four_ranks.h"

namespace tempod {
namespace {

constexpr int kLeastRounds = 150;

class Listener final : public RecordingSink, public PeriodSink {
  void on_entry(const v1::Recorded&) override { ++heard_; }
  void on_end() override { ++heard_; }
  bool on_period(const v1::Spell&) override { return ++heard_ > 0; }
  void on_abort(const std::string&) override { ++heard_; }

  int heard_ = 0;  // not atomic: the group's lock must guard it
};

// Threads may not use Catch's assertions, so they throw.
void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

class Threads {
 public:
  // Repeats `round` on a thread of its own, until every thread has had its rounds.
  void add(std::function<void(int)> round) {
    ++unfinished_;
    threads_.push_back(std::async(std::launch::async, [this, round = std::move(round)] {
      try {
        for (int count = 0; unfinished_ > 0; ++count) {
          round(count);
          if (count == kLeastRounds) --unfinished_;
          std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
      } catch (...) {
        unfinished_ = 0;
        throw;
      }
    }));
  }

  void wait() {
    --unfinished_;
    for (std::future<void>& thread : threads_) CHECK_NOTHROW(thread.get());
  }

 private:
  std::atomic<int> unfinished_ = 1;
  std::vector<std::future<void>> threads_;
};

Config fast_refresh(double speed) {
  Config config;
  config.refresh = std::chrono::milliseconds(10);
  config.groups["g"].speeds = {1, 1, 1, speed};
  return config;
}

void send_step(TestRank& rank, std::uint64_t step) {
  const std::uint64_t tokens = step % 2 == 0 ? 8 : 20'000;
  rank.session.on_step(
      {step, tokens, std::vector<Count>{Count(tokens / 4), 1, 1, 1, 1, 0, 0, 0, 0, 0}});
  rank.session.on_time({step, tokens, rank.version, 1000});
  rank.session.on_ack({rank.version, 1});
  const TableRow row = rank.row(tokens);
  if (row.epoch == 0) return;
  const Row& placement = row.epoch == epoch_of(kBefore) ? kBefore : kAfter;
  expect(row.epoch == epoch_of(placement), "a table is for no placement");
  expect(are_valid_cuts(Replicas(5, placement), row.cuts), "a table is torn");
}

void change_choices(GroupRegistry& registry, int round) {
  registry.set_policy(round % 2 == 0 ? "g" : "", kPolicies[round % kPolicies.size()]);
  if (round % 3 == 0) registry.set_policy("g", Policy::kStatic, std::array{0});
  registry.set_mode("g", round % 11 == 5   ? Mode::kOff
                         : round % 11 == 6 ? Mode::kShadow
                                           : Mode::kOn);
  registry.set_frozen("g", round % 13 == 7);
}

// Returns whether the experiment could start.
bool listen(Group& group) {
  Listener listener;
  group.add_recording(listener);
  bool started = true;
  try {
    group.start_experiment({}, listener);
  } catch (const InputError&) {  // the group is frozen or not on
    started = false;
  }
  group.snapshot();
  group.stop_experiment(listener);
  group.remove_recording(listener);
  return started;
}

}  // namespace

TEST_CASE("ranks, solvers, operators and watchers may all act at once") {
  spdlog::set_level(spdlog::level::err);  // the log's lock would order the threads
  FourRanks four(fast_refresh(1));
  GroupRegistry& registry = four.registry;
  four.play(16, 2, 8);
  four.ranks.pop_back();
  std::atomic<int> experiments = 0;
  {
    // Three ranks keep in step. The count is relaxed, since an order would hide races.
    std::atomic<std::uint64_t> reports = 0;
    const auto step = [&] { return four.step + reports.load(std::memory_order_relaxed) / 3; };
    std::optional<TestRank> rejoining;
    Threads threads;
    for (TestRank& rank : four.ranks) {
      threads.add([&, next = four.step](int round) mutable {
        if (round % 20 == 0) rank.session.on_placement(0, round % 40 == 0 ? kAfter : kBefore);
        if (next > step()) return;
        send_step(rank, next++);
        reports.fetch_add(1, std::memory_order_relaxed);
      });
    }
    threads.add([&](int round) {
      if (round % 10 == 0) rejoining.emplace(registry, hello_of(3));
      if (round % 2 == 0) send_step(*rejoining, step());
    });
    // More launches than the registry keeps, so that groups are destroyed under their solves.
    threads.add([&](int round) {
      TestRank passing(registry, hello_of(0, "passing-" + std::to_string(round)));
      for (int own = 0; own < kRefreshBatches; ++own) send_step(passing, 2 * own);
    });
    threads.add([&](int round) { change_choices(registry, round); });
    threads.add([&](int round) { registry.reconfigure(fast_refresh(round % 20 < 10 ? 1 : 0.5)); });
    threads.add([&](int) { experiments += listen(*registry.running_group({}, "g")); });
    for (const Caller& watcher : {Caller{}, Caller{0, Role::kEngine}}) {
      threads.add([&registry, watcher](int) {
        registry.refusals().add("a reason", watcher);
        expect(registry.status(watcher, everything()).groups(0).name() == "g", "the group is lost");
        expect(registry.policies(watcher).groups().contains("g"), "its policy is lost");
        expect(registry.modes(watcher).groups().contains("g"), "its mode is lost");
      });
    }
    threads.wait();
    four.step = step() + 1;
  }
  CHECK(experiments > 0);
  CHECK(four.group().steps_recorded() > 16);

  // It still serves.
  four.ranks.emplace_back(registry, hello_of(3));
  for (TestRank& rank : four.ranks) rank.session.on_placement(0, kAfter);
  registry.set_mode("g", Mode::kOn);
  registry.set_frozen("g", false);
  four.switch_to(Policy::kStatic);
  four.play(8, 2, 8);
  CHECK(four.ranks.back().row(8).epoch == epoch_of(kAfter));
  CHECK(FourRanks::hot_shares(four.ranks.back().row(8))[0] == 1);
}

}  // namespace tempod
