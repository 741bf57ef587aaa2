// Writes .pt files for tests, opcode for opcode as torch.save does, with no help from libzip.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tempod {

inline std::string little_endian(std::uint64_t value, int size) {
  std::string bytes;
  for (int byte = 0; byte < size; ++byte) bytes += static_cast<char>(value >> 8 * byte);
  return bytes;
}

struct ZipEntry {
  std::string name;
  std::string bytes;
  std::uint32_t deflated_from = 0;  // if set, `bytes` is said to unpack to so many
};

inline std::string zip_bytes(const std::vector<ZipEntry>& entries) {
  std::string members;
  std::string directory;
  for (const auto& [name, bytes, deflated_from] : entries) {
    std::uint32_t crc = UINT32_MAX;
    for (const unsigned char byte : bytes) {
      crc ^= byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
    }
    const std::string header = little_endian(20, 4) + little_endian(deflated_from ? 8 : 0, 6) +
                               little_endian(~crc, 4) + little_endian(bytes.size(), 4) +
                               little_endian(deflated_from ? deflated_from : bytes.size(), 4) +
                               little_endian(name.size(), 4);
    directory.append("PK\1\2").append(2, 0).append(header).append(10, 0);
    directory.append(little_endian(members.size(), 4)).append(name);
    members.append("PK\3\4").append(header).append(name).append(bytes);
  }
  const std::string count = little_endian(entries.size(), 2);
  return members + directory + "PK\5\6" + std::string(4, 0) + count + count +
         little_endian(directory.size(), 4) + little_endian(members.size(), 6);
}

struct PtTensor {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t offset = 0;
  std::string storage_class = "LongStorage";
  std::string key = "logical_count";
};

inline std::string pickle_bytes(const PtTensor& tensor) {
  const auto text = [](const std::string& it) { return "X" + little_endian(it.size(), 4) + it; };
  const auto integer = [](std::int64_t value) { return "\x8a\x08" + little_endian(value, 8); };
  const auto tuple = [&](const std::vector<std::int64_t>& values) {
    std::string bytes = "(";
    for (const std::int64_t value : values) bytes += integer(value);
    return bytes + "t";
  };
  return "\x80\x02}q\x01(" + text("rank") + "K\x07" + text(tensor.key) +
         "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\n" +
         tensor.storage_class + "\n" + text("0") + text("cuda:0") + "K\x01tQ" +
         integer(tensor.offset) + tuple(tensor.shape) + tuple(tensor.strides) + "\x89" +
         "ccollections\nOrderedDict\n)RtR" + text("rate") + "Nu.";
}

template <typename Item = std::int64_t>
std::string pt_bytes(const PtTensor& tensor, const std::vector<Item>& storage) {
  const std::string data(reinterpret_cast<const char*>(storage.data()),
                         storage.size() * sizeof(Item));
  return zip_bytes({{"dump/data.pkl", pickle_bytes(tensor)},
                    {"dump/byteorder", "little"},
                    {"dump/data/0", data}});
}

}  // namespace tempod
