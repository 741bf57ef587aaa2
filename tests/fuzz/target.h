// A fuzz target is one file that defines seeds() and check(). It is linked with libfuzzer_main.cc
// by `make fuzz`, and with replay_main.cc in every other build.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/base/error.h"

#define EXPECT(condition) ((condition) ? void() : ::tempod::fuzz::fail(#condition, __LINE__))

namespace tempod::fuzz {

// Inputs that check() accepts.
std::vector<std::string> seeds();
// Feeds `input` to the code under test and checks what comes out. Only InputError may escape.
void check(std::string_view input);

// Whether check() accepts it. A refusal must be text that is safe to print.
bool accepts(std::string_view input);

[[noreturn]] void fail(std::string_view what, int line);

// For steps after a reader has accepted its input, when a refusal is a fault too.
template <typename Step>
auto unrefused(Step step) {
  try {
    return step();
  } catch (const InputError& error) {
    fail(error.what(), 0);
  }
}

// Returns the path of a file in the working folder that holds `bytes` until the next call.
std::string as_file(std::string_view bytes);

// An input in several parts lets the target add the lengths and checksums that mutations break.
inline const std::string kSeparator = "@@@";
std::vector<std::string> parts_of(std::string_view input);

}  // namespace tempod::fuzz
