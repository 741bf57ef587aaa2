// Writes .npy files for tests, with no help from the reader under test.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace tempod {

inline std::string npy_with_header(const std::string& dict, int version = 1) {
  std::string bytes = "\x93NUMPY";
  bytes += {static_cast<char>(version), 0};
  const std::size_t length = dict.size() + 1;
  for (int byte = 0; byte < (version == 1 ? 2 : 4); ++byte) {
    bytes += static_cast<char>(length >> 8 * byte);
  }
  return bytes + dict + "\n";
}

struct NpyLayout {
  std::string dtype = "<i4";
  bool fortran_order = false;
  int version = 1;
};

// `shape` is [tokens, layers, top_k], and id(token, layer, pick) gives each entry.
template <typename Id>
std::string npy_bytes(std::array<int, 3> shape, Id id, const NpyLayout& layout = {}) {
  const auto [tokens, layers, top_k] = shape;
  std::string dict = "{'descr': '" + layout.dtype + "', 'fortran_order': ";
  dict += layout.fortran_order ? "True, 'shape': (" : "False, 'shape': (";
  for (const int length : shape) dict += std::to_string(length) + ", ";
  dict.replace(dict.size() - 2, 2, "), }   ");
  std::string bytes = npy_with_header(dict, layout.version);
  const int size = layout.dtype[2] - '0';
  for (int at = 0; at < tokens * layers * top_k; ++at) {
    const std::int64_t value = layout.fortran_order
                                   ? id(at % tokens, at / tokens % layers, at / tokens / layers)
                                   : id(at / top_k / layers, at / top_k % layers, at % top_k);
    for (int byte = 0; byte < size; ++byte) {
      bytes += static_cast<char>(value >> 8 * (layout.dtype[0] == '>' ? size - 1 - byte : byte));
    }
  }
  return bytes;
}

}  // namespace tempod
