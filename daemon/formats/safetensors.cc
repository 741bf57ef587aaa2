#include "daemon/formats/safetensors.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <filesystem>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"

namespace tempod::inline formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr std::int64_t kMaxBytes = 1LL << 48;
constexpr std::size_t kMaxNameBytes = 512;
constexpr std::size_t kMaxAxes = 16;

// Every type but BOOL has its width in its name, as BF16 and F8_E4M3 do.
int bits_of(const std::string& dtype) {
  int bits = dtype == "BOOL" ? 8 : 0;
  const std::size_t digit = std::min(dtype.find_first_of("123456789"), dtype.size());
  std::from_chars(dtype.data() + digit, dtype.data() + dtype.size(), bits);
  if (bits == 0) refuse("the type ", excerpt(dtype), " is unknown");
  return bits;
}

StoredTensor tensor_of(const std::string& name, const Json& entry, std::int64_t data_start) {
  if (name.size() > kMaxNameBytes || name.find('\0') != name.npos) refuse("this is no name");
  const Json& shape = required_member(entry, "shape", "it");
  const auto span = whole_numbers_of<std::int64_t>(required_member(entry, "data_offsets", "it"),
                                                   "data_offsets", 2, 0, kMaxBytes);
  StoredTensor tensor{.name = name,
                      .dtype = text_of(required_member(entry, "dtype", "it"), "dtype"),
                      .shape = {},
                      .offset = data_start + span.front(),
                      .bytes = span.back() - span.front()};
  if (shape != Json::array()) {
    tensor.shape = whole_numbers_of<std::int64_t>(shape, "shape", kMaxAxes, 0, kMaxBytes);
  }
  double bits = bits_of(tensor.dtype);  // exact up to kMaxBytes, and cannot overflow
  for (const std::int64_t length : tensor.shape) bits *= length;
  if (bits != 8.0 * tensor.bytes) refuse("its shape does not fit its ", tensor.bytes, " bytes");
  return tensor;
}

std::vector<StoredTensor> read_tensors(std::istream& input, std::int64_t file_bytes) {
  constexpr const char* kFix = "; download it again (a Git clone needs `git lfs pull`)";
  std::uint64_t length = 0;
  input.read(reinterpret_cast<char*>(&length), sizeof length);
  if (!input || length > kMaxHeaderBytes || length + sizeof length > file_bytes) {
    refuse("this is no safetensors file", kFix);
  }
  std::string text(length, '\0');
  input.read(text.data(), length);
  const Json header = parse_json_object(text);
  std::int64_t end = sizeof length + length;
  std::vector<StoredTensor> tensors;
  for (const auto& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    tensors.push_back(
        naming(excerpt(entry.key()), [&] { return tensor_of(entry.key(), entry.value(), end); }));
  }
  std::ranges::sort(tensors, {},
                    [](const auto& each) { return std::pair(each.offset, each.bytes); });
  for (const StoredTensor& tensor : tensors) {
    if (tensor.offset != end) refuse("its tensors overlap or leave a gap", kFix);
    end += tensor.bytes;
  }
  if (end != file_bytes) refuse("it has ", file_bytes, " bytes, and its header says ", end, kFix);
  return tensors;
}

}  // namespace

std::vector<StoredTensor> read_safetensors_header(const std::string& path) {
  std::ifstream input = open_input(path);
  return naming(path, [&] { return read_tensors(input, std::filesystem::file_size(path)); });
}

std::set<std::string> read_safetensors_index(const std::string& path) {
  std::set<std::string> files;
  bool in_map = false;
  // An index can have half a million entries, so none is kept.
  const auto collect = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kMaxJsonDepth) refuse("the JSON nests deeper than ", kMaxJsonDepth, " levels");
    if (event == Json::parse_event_t::key && depth == 1) in_map = parsed == "weight_map";
    if (event == Json::parse_event_t::value && in_map) files.insert(text_of(parsed, "a file"));
    return event != Json::parse_event_t::key || depth == 1;
  };
  std::ifstream input = open_input(path);
  return naming(path, [&] {
    try {
      required_member(Json::parse(input, collect), "weight_map", "it");
    } catch (const Json::exception& error) {
      refuse_json(error);
    }
    return files;
  });
}

}  // namespace tempod::inline formats
