#include <catch2/catch.hpp>

#include "daemon/ctl/process/scratch_folder.h"
#include "daemon/planner/recordings/observed_group.h"
#include "tests/support/recording_bytes.h"

namespace tempod {
namespace {

using Catch::Contains;

ObservedGroup read(const std::string& bytes) {
  const ScratchFolder folder;
  return read_recording(folder.write("recording", bytes), std::nullopt);
}

}  // namespace

TEST_CASE("a file of another kind is not read as a recording") {
  const std::string bytes = GENERATE("", "tempod\n", "not a recording: 1\n");
  CHECK_THROWS_WITH(read(bytes), Contains("it is not a recording"));
}

TEST_CASE("a recording's speeds must fit its ranks") {
  const auto with = [](const std::vector<double>& speeds) {
    return read(recording_bytes(recording_entries({2, 2, 2, 3, 4}, 2, speeds)));
  };
  CHECK(with({1, 0.5}).speeds == std::vector{1, 0.5});
  CHECK_THROWS_WITH(with({1}), Contains("speeds has 1 entries for 2 ranks"));
  CHECK_THROWS_WITH(with({1, NAN}), Contains("speeds[1] is nan"));
}

}  // namespace tempod
