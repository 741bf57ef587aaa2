#include "daemon/formats/npy_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "daemon/formats/input_file.h"

namespace tempod::inline formats {
namespace {

constexpr std::size_t kMaxHeaderBytes = 1 << 16;

std::string read_bytes(std::istream& input, std::size_t count) {
  std::string bytes(count, '\0');
  if (!input.read(bytes.data(), static_cast<std::streamsize>(count))) {
    refuse("it ends inside its .npy header; save or copy it again");
  }
  return bytes;
}

// The header is a Python dict. This is its text without spaces, and with one kind of quote.
std::string read_dict(std::istream& input) {
  if (read_bytes(input, kNpyMagic.size()) != kNpyMagic) {
    refuse("it is not a .npy file; write it with numpy.save");
  }
  const int version = static_cast<unsigned char>(read_bytes(input, 2).front());
  require_range("the .npy version", version, 1, 3);
  std::size_t length = 0;
  int shift = 0;
  for (const unsigned char byte : read_bytes(input, version == 1 ? 2 : 4)) {
    length |= std::size_t{byte} << std::exchange(shift, shift + 8);
  }
  if (length > kMaxHeaderBytes) refuse("its header is over ", kMaxHeaderBytes, " bytes, the limit");
  std::string dict = read_bytes(input, length);
  std::erase(dict, ' ');
  std::ranges::replace(dict, '"', '\'');
  return dict;
}

// The dict from the start of a key's value onwards.
std::string_view value_of(std::string_view dict, const std::string& key) {
  const std::string label = "'" + key + "':";
  const std::size_t at = dict.find(label);
  if (at == std::string_view::npos) refuse("its header has no ", key, "; write it with numpy.save");
  return dict.substr(at + label.size());
}

void parse_type(std::string_view text, NpyHeader& header) {
  const auto among = [text](std::size_t at, std::string_view allowed) {
    return at < text.size() && allowed.find(text[at]) != std::string_view::npos;
  };
  if (!(among(0, "'") && among(1, "<>|=") && among(2, "iu") && among(3, "1248") && among(4, "'"))) {
    refuse("its dtype is ", excerpt(text.substr(0, text.find(','))),
           "; expert ids must be integers, as after .astype('int32')");
  }
  header.big_endian = text[1] == '>';
  header.is_signed = text[2] == 'i';
  header.item_bytes = text[3] - '0';
}

std::vector<std::int64_t> parse_shape(const std::string_view text) {
  std::vector<std::int64_t> shape;
  std::string_view rest = text;
  while (rest.starts_with(shape.empty() ? '(' : ',') && !rest.substr(1).starts_with(')')) {
    std::int64_t length = 0;
    const auto [end, error] = std::from_chars(rest.data() + 1, rest.data() + rest.size(), length);
    if (error != std::errc() || length < 0) break;
    shape.push_back(length);
    rest.remove_prefix(end - rest.data());
  }
  if (!rest.starts_with(')') && !rest.starts_with(",)") && !text.starts_with("()")) {
    refuse("its header's shape is damaged or too large: ", excerpt(text));
  }
  return shape;
}

}  // namespace

NpyHeader read_npy_header(std::istream& input, std::int64_t file_bytes) {
  const std::string dict = read_dict(input);
  NpyHeader header{.shape = parse_shape(value_of(dict, "shape")), .data_offset = input.tellg()};
  parse_type(value_of(dict, "descr"), header);
  const std::string_view order = value_of(dict, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) {
    refuse("its header's fortran_order is damaged: ", excerpt(order));
  }

  double claimed = header.item_bytes;  // a double cannot overflow, and is exact for any real file
  for (const std::int64_t length : header.shape) claimed *= static_cast<double>(length);
  const std::int64_t held = file_bytes - header.data_offset;
  if (claimed != static_cast<double>(held)) {
    refuse(fmt::format("its header claims the shape [{}], or {} bytes, but it holds {}; {}",
                       fmt::join(header.shape, ", "), claimed, held,
                       claimed < held ? "save one array to a file" : "it is cut short or damaged"));
  }
  return header;
}

}  // namespace tempod::inline formats
