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

  pool.submit(&slow_key, [&] {
    started = true;
    release.get_future().wait();
    ran.push_back(0);
  });
  CHECK(eventually([&] { return started.load(); }));
  int replaced = 0;
  for (int job = 1; job <= 1000; ++job) {
    replaced += pool.submit(&slow_key, [&ran, job] { ran.push_back(job); });
  }
  pool.submit(&other_key, [&] { other_ran = true; });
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

  pool.submit(&keys[0], [&] { release.get_future().wait(); });
  pool.submit_background(&keys[1], [&] {
    ran += "background";
    done = true;
  });
  pool.submit_background(&keys[2], note("replaced "));
  CHECK_FALSE(pool.submit(&keys[2], note("first ")));
  pool.submit(&keys[3], note("second "));
  pool.submit_background(&keys[3], note("dropped "));
  release.set_value();
  REQUIRE(eventually([&] { return done.load(); }));
  CHECK(ran == "first second drained background");
}

}  // namespace tempod
