#include "daemon/formats/input_file.h"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace tempod::inline formats {

std::ifstream open_input(const std::string& path) {
  std::ifstream input(path, std::ios::binary);
  if (!input) refuse("cannot open ", path, ": ", std::generic_category().message(errno));
  if (std::filesystem::is_directory(path)) refuse(path, " is a folder; name a file");
  return input;
}

std::string read_until(std::istream& input, int end, std::size_t limit) {
  std::string text;
  for (int byte = input.rdbuf()->sbumpc(); byte != EOF; byte = input.rdbuf()->sbumpc()) {
    if (byte == end) return text;
    if (text.size() == limit) refuse("it is longer than the limit of ", limit, " bytes");
    text.push_back(static_cast<char>(byte));
  }
  input.setstate(std::ios::eofbit);
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  std::string shown = "\"";
  for (const unsigned char byte : text.substr(0, kLongest)) {
    shown += byte < ' ' || byte > '~' ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
  }
  return shown + (text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace tempod::inline formats
