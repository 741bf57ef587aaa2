// The headers and the index of a safetensors checkpoint.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace tempod::inline formats {

struct StoredTensor {
  std::string name;
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::int64_t offset = 0;  // from the start of the file
  std::int64_t bytes = 0;
};

// In the file's order. Refuses tensors that do not fill the file exactly, as loaders do.
std::vector<StoredTensor> read_safetensors_header(const std::string& path);

// The names of the files in an index's weight_map, unchecked.
std::set<std::string> read_safetensors_index(const std::string& path);

}  // namespace tempod::inline formats
