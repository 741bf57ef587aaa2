// The header of a NumPy .npy file that holds integers, in versions 1 to 3 of the format.
#pragma once

#include <cstdint>
#include <istream>
#include <string_view>
#include <vector>

namespace tempod::inline formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr int kNpyFirstByte = 0x93;

struct NpyHeader {
  std::vector<std::int64_t> shape = {};
  int item_bytes = 0;
  bool is_signed = false;
  bool big_endian = false;
  bool fortran_order = false;
  std::int64_t data_offset = 0;
};

// Refuses a shape that does not account for exactly `file_bytes`.
NpyHeader read_npy_header(std::istream& input, std::int64_t file_bytes);

}  // namespace tempod::inline formats
