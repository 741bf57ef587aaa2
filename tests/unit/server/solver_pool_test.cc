#include "daemon/server/core/solver_pool.h"

#include <catch2/catch.hpp>

#include <array>
#include <atomic>
#include <future>

#include "proto/base/eventually.h"

namespace tempod {

TEST_CASE("while a solve is slow, only the newest job for its key waits, and other keys go on") {
  std::atomic<int> drained = 0;
  std::atomic<bool> started = false;
  std::atomic<bool> other_ran = false;
  std::promise<void> release;
  std::vector<int> ran;
  const int slow_key = 0;
  const int other_key = 0;
  SolverPool pool(2, [&] { ++drained; });

  pool.submit(&pool, &slow_key, [&] {
    started = true;
    release.get_future().wait();
    ran.push_back(0);
  });
  CHECK(eventually([&] { return started.load(); }));
  int replaced = 0;
  for (int job = 1; job <= 1000; ++job) {
    replaced += pool.submit(&pool, &slow_key, [&ran, job] { ran.push_back(job); });
  }
  pool.submit(&pool, &other_key, [&] { other_ran = true; });
  CHECK(eventually([&] { return other_ran.load(); }));
  CHECK(drained == 0);

  release.set_value();
  REQUIRE(eventually([&] { return drained == 1; }));
  CHECK(replaced == 999);
  CHECK(ran == std::vector{0, 1000});
}

TEST_CASE(
    "a background job waits for all others, holds up no table, and yields to a job of its key") {
  std::promise<void> release;
  std::atomic<bool> done = false;
  std::string ran;
  const std::array<int, 4> keys{};
  SolverPool pool(1, [&] { ran += "drained "; });
  const auto note = [&](const char* word) { return [&ran, word] { ran += word; }; };

  pool.submit(&pool, &keys[0], [&] { release.get_future().wait(); });
  pool.submit_background(&pool, &keys[1], [&] {
    ran += "background";
    done = true;
  });
  pool.submit_background(&pool, &keys[2], note("replaced "));
  CHECK_FALSE(pool.submit(&pool, &keys[2], note("first ")));
  pool.submit(&pool, &keys[3], note("second "));
  pool.submit_background(&pool, &keys[3], note("dropped "));
  release.set_value();
  REQUIRE(eventually([&] { return done.load(); }));
  CHECK(ran == "first second drained background");
}

TEST_CASE("a group with a long queue does not keep another's jobs waiting behind it") {
  std::promise<void> release;
  std::atomic<int> drained = 0;
  std::string ran;
  const std::array<int, 20> large{}, small{};
  SolverPool pool(1, [&] { ++drained; });
  const std::shared_future<void> released = release.get_future();
  for (const int& key : large) {
    pool.submit(&large, &key, [&] {
      released.wait();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      ran += 'L';
    });
  }
  for (const int& key : small) pool.submit(&small, &key, [&] { ran += 's'; });
  release.set_value();
  REQUIRE(eventually([&] { return drained == 2; }));
  CHECK(ran.ends_with("LLLLLLLLLL"));
}

TEST_CASE("a group whose jobs are long leaves a thread to its neighbour") {
  std::promise<void> release;
  std::atomic<int> drained = 0, started = 0;
  const std::array<int, 2> large{}, small{};
  SolverPool pool(2, [&] { ++drained; });
  pool.submit(&small, &small[1], [] {});
  pool.submit(&large, &large[1], [] { std::this_thread::sleep_for(SolverPool::kLongJob); });
  REQUIRE(eventually([&] { return drained == 2; }));

  const std::shared_future<void> released = release.get_future();
  for (const int& key : large) {
    pool.submit(&large, &key, [&] {
      ++started;
      released.wait();
    });
  }
  std::this_thread::sleep_for(SolverPool::kLongJob);
  pool.submit(&small, &small[1], [] {});
  CHECK(eventually([&] { return drained == 3; }));
  CHECK(started <= 1);
  release.set_value();
  REQUIRE(eventually([&] { return drained == 4; }));
}

}  // namespace tempod
