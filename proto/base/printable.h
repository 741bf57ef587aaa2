#pragma once

#include <string>
#include <string_view>

namespace tempod {

// Control characters become \xNN, so that a user's text cannot steer a terminal or forge a line.
inline std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string shown;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte == 0x7f) {
      shown += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    } else {
      shown += character;
    }
  }
  return shown;
}

}  // namespace tempod
