#include "daemon/formats/routed_experts.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <limits>
#include <utility>
#include <vector>

#include "daemon/formats/input_file.h"
#include "proto/rules/limits.h"

namespace tempod::inline formats {
namespace {

NpyHeader checked_header(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) {
    refuse("a .npy is read more than once, so it must be a regular file and not a pipe");
  }
  std::ifstream input = open_input(path);
  NpyHeader header = read_npy_header(input, std::filesystem::file_size(path));
  if (header.shape.size() != 3) {
    refuse(fmt::format("its shape is [{}]; routed experts are [tokens, layers, top-k]",
                       fmt::join(header.shape, ", ")));
  }
  if (header.shape[0] == 0) refuse("it holds no tokens");
  require_range("the second of [tokens, layers, top-k]", header.shape[1], 1, kMaxLayers);
  require_range("the third of [tokens, layers, top-k]", header.shape[2], 1, kMaxTopK);
  return header;
}

template <typename Item>
void decode(const char* bytes, std::span<std::int32_t> ids) {
  constexpr std::int32_t kLargest = std::numeric_limits<std::int32_t>::max();
  for (std::size_t i = 0; i < ids.size(); ++i) {
    Item item;
    std::memcpy(&item, bytes + i * sizeof item, sizeof item);
    const std::int32_t id = std::cmp_greater(item, kLargest) ? kLargest : item;
    ids[i] = std::cmp_less(item, 0) ? kPaddingId : id;
  }
}

template <typename Signed>
void decode_either(bool is_signed, const char* bytes, std::span<std::int32_t> ids) {
  (is_signed ? decode<Signed> : decode<std::make_unsigned_t<Signed>>)(bytes, ids);
}

}  // namespace

RoutedExperts::RoutedExperts(const std::string& path)
    : header_(checked_header(path)),
      file_(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open " + path)) {}

void RoutedExperts::read(std::int64_t first, std::span<std::int32_t> ids) const {
  const int width = layers() * top_k();
  if (!header_.fortran_order) return read_items(first * width, ids);
  std::vector<std::int32_t> column(ids.size() / width);
  for (int at = 0; at < width; ++at) {
    read_items((at % top_k() * layers() + at / top_k()) * tokens() + first, column);
    for (std::size_t token = 0; token < column.size(); ++token) {
      ids[token * width + at] = column[token];
    }
  }
}

// pread and not mmap, which would keep the pages resident and crash if the file shrank.
void RoutedExperts::read_items(std::int64_t first_item, std::span<std::int32_t> ids) const {
  constexpr std::size_t kBufferBytes = 1 << 16;
  const std::size_t size = header_.item_bytes;
  std::array<char, kBufferBytes> buffer;
  for (std::size_t done = 0; done < ids.size(); done += kBufferBytes / size) {
    const auto piece = ids.subspan(done, std::min(ids.size() - done, kBufferBytes / size));
    const auto got = ::pread(file_.get(), buffer.data(), piece.size() * size,
                             header_.data_offset + (first_item + done) * size);
    if (checked(got, "cannot read the trace") != piece.size() * size) {
      refuse("the trace was cut short while it was being read");
    }
    if (header_.big_endian != (std::endian::native == std::endian::big)) {
      for (char* item = buffer.data(); item < buffer.data() + got; item += size) {
        std::reverse(item, item + size);
      }
    }
    constexpr std::array kDecoders{decode_either<std::int8_t>, decode_either<std::int16_t>,
                                   decode_either<std::int32_t>, decode_either<std::int64_t>};
    kDecoders[std::countr_zero(size)](header_.is_signed, buffer.data(), piece);
  }
}

}  // namespace tempod::inline formats
