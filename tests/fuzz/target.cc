#include "tests/fuzz/target.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "proto/base/fd.h"

namespace tempod::fuzz {

bool accepts(std::string_view input) {
  try {
    check(input);
    return true;
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
    if (message.empty() || std::ranges::any_of(message, is_control)) {
      fail("a refusal that is not plain text: " + std::string(message), __LINE__);
    }
    return false;
  }
}

void fail(std::string_view what, int line) {
  std::cerr << "failed at line " << line << ": " << what << '\n';
  std::abort();
}

std::string as_file(std::string_view bytes) {
  constexpr const char* kPath = "input";
  // Kept open, because emptying a file and closing it makes ext4 write it to the disk.
  static const Fd file(checked(::open(kPath, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), kPath));
  EXPECT(::pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  EXPECT(::ftruncate(file.get(), std::ssize(bytes)) == 0);
  return kPath;
}

std::vector<std::string> parts_of(std::string_view input) {
  std::vector<std::string> parts;
  for (;;) {
    const std::size_t end = input.find(kSeparator);
    parts.emplace_back(input.substr(0, end));
    if (end == std::string_view::npos) return parts;
    input.remove_prefix(end + kSeparator.size());
  }
}

}  // namespace tempod::fuzz
