// The GPU tests use no framework, so that they build with nothing but the CUDA toolkit.
#pragma once

#include <stdexcept>
#include <string>

#define REQUIRE(condition) \
  if (!(condition))        \
  throw std::runtime_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition)
