// A short run of tests/faults, and the proof that each of its checks can fail. The target for the
// tables' return is left to `make faults`.
#include <catch2/catch.hpp>

#include "tests/system/daemon.h"

namespace tempod {

using Catch::Contains;

TEST_CASE("two faults of each kind cause no wrong route, stall or crash, and tables return") {
  const Finished run = run_process(
      {program("tests/faults/faults"), "--faults=32", "--target-ms=30000", "--patience-ms=30000"});
  INFO(run.output);
  CHECK(run.status == 0);
  CHECK_THAT(run.output, Catch::Matches("[^]*\nall +32 [^]*"));
}

TEST_CASE("the fault harness finds a planted defect, and names the seed") {
  const auto [flag, finding] = GENERATE(table<std::string, std::string>({
      {"--plant=wrong-route", "wrong route: expert"},
      {"--plant=disagreement", "wrong route: ranks with the same tokens disagree"},
      {"--plant=sleep", "stall: tempod_begin_step slept"},
      {"--plant=spin", "stall: tempod_begin_step spun"},
      {"--plant=hang", "stall: rank 0 of reduce makes no step"},
      {"--plant=rank-crash", "crash: rank 0 of reduce ended with signal"},
      {"--plant=daemon-crash", "crash: tempod ended with signal"},
      {"--plant=no-tables", "no tables: rank 0 of shm"},
      {"--target-ms=0", "late: tables took"},
  }));
  const bool waits_in_vain = flag == "--plant=hang" || flag == "--plant=no-tables";
  const Finished run = run_process({program("tests/faults/faults"), "--seed=14", "--faults=1", flag,
                                    waits_in_vain ? "--patience-ms=3000" : "--patience-ms=30000"});
  CHECK(run.status == 1);
  CHECK_THAT(run.output, Contains(finding) && Contains("FLAGS='--seed 14 --faults 1'"));
}

}  // namespace tempod
