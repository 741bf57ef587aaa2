#include "daemon/formats/recording/recording_file.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "daemon/formats/input_file.h"

namespace tempod::inline formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kName = "tempod recording ";
constexpr std::string_view kVersion = "1";
// The largest step that a group may have, at five bytes a count.
constexpr std::uint32_t kMaxEntryBytes = 96 << 20;
constexpr int kBlockBytes = 512;  // the least that a disk writes

}  // namespace

bool is_recording(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(kName.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kName;
}

RecordingWriter::RecordingWriter(const std::string& path)
    : path_(path), file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (!file_ && errno == EEXIST) refuse(path, " exists; remove it, or choose another name");
  checked(file_.get(), "cannot make " + path);
  write(std::string(kName) + std::string(kVersion) + "\n");
}

void RecordingWriter::append(const v1::Recorded& entry) {
  const auto length =
      std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(entry.ByteSizeLong()));
  write(std::string(length.begin(), length.end()) + entry.SerializeAsString());
}

void RecordingWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(checked(::write(file_.get(), bytes.data(), bytes.size()),
                                "cannot write more to " + path_ + ", whose steps so far are kept"));
  }
}

RecordingReader::RecordingReader(const std::string& path)
    : input_(open_input(path)), size_(static_cast<std::int64_t>(std::filesystem::file_size(path))) {
  const std::string line = read_until(input_, '\n', 64);
  if (!line.starts_with(kName)) refuse("it is not a recording; make one with `tempoctl record`");
  if (const std::string version = line.substr(kName.size()); version != kVersion) {
    refuse("it is version ", excerpt(version), " of the format, and this tempoctl reads version ",
           kVersion, "; use a newer one");
  }
  offset_ = std::min(std::ssize(line) + 1, size_);
}

std::optional<v1::Recorded> RecordingReader::next() {
  std::uint32_t length = 0;
  input_.clear();
  input_.seekg(offset_).read(reinterpret_cast<char*>(&length), sizeof length);
  // A crash can leave zeros where the last entries should be.
  if (!input_ || length == 0 || length > kMaxEntryBytes || length + sizeof length > bytes_left()) {
    return std::nullopt;
  }
  std::string bytes(length, '\0');
  v1::Recorded entry;
  if (!input_.read(bytes.data(), length) || !entry.ParseFromString(bytes)) return std::nullopt;
  const std::int64_t end = offset_ + sizeof length + length;
  const std::int64_t zeros = length - (bytes.find_last_not_of('\0') + 1);
  ends_in_zeros_ = zeros > 0 && std::all_of(std::istreambuf_iterator<char>(input_), {},
                                            [](char byte) { return byte == 0; });
  // Whole blocks are lost, so zeros that start before a block does may not be the entry's own.
  if (ends_in_zeros_ && end < size_ && (end - 1) % kBlockBytes < zeros) return std::nullopt;
  offset_ = end;
  return entry;
}

}  // namespace tempod::inline formats
