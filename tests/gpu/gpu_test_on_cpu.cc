// The same-step GPU tests with the twin on both sides. This tries the tests and the client, and
// says nothing of the kernel.
#include <cstdio>

#include "tests/gpu/same_step_tests.h"

int main() {
  try {
    tempod::test_same_step();
  } catch (const std::exception& error) {
    std::printf("FAILED: %s\n", error.what());
    return 1;
  }
  std::puts("The same-step GPU tests pass on the CPU twin.");
  return 0;
}
