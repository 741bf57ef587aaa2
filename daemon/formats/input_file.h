// Opens the files that users name, with errors that say which file and why.
#pragma once

#include <fstream>
#include <istream>
#include <string>
#include <string_view>

#include "proto/base/error.h"

namespace tempod::inline formats {

std::ifstream open_input(const std::string& path);

// The input up to `end`, which is dropped, or up to its last byte. Refuses more than `limit` bytes.
std::string read_until(std::istream& input, int end, std::size_t limit);

// A file's text, fit for a message: in quotes, cut short, and in printable ASCII.
std::string excerpt(std::string_view text);

// Runs `read`, and puts `place` (a file's name, a line) before the cause of any refusal.
template <typename Read>
auto naming(const std::string& place, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    refuse(place, ": ", error.what());
  }
}

}  // namespace tempod::inline formats
