// libFuzzer's entry points. They write the seeds into corpus/ below the working folder.
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/target.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::filesystem::create_directory("corpus");
  int index = 0;
  for (const std::string& seed : tempod::fuzz::seeds()) {
    std::ofstream("corpus/seed-" + std::to_string(index++), std::ios::binary) << seed;
  }
  // libFuzzer's own limit is in wall time. This lets `ulimit -t` end a run as cleanly.
  std::signal(SIGXCPU, [](int /*signal*/) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tempod::fuzz::accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
