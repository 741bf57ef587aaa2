#include "daemon/formats/order_record.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "daemon/formats/model_config.h"
#include "daemon/formats/placement_file.h"
#include "proto/rules/hash.h"

namespace tempod::inline formats {

std::string order_identity(const std::string& model) {
  const std::filesystem::path path =
      std::filesystem::path(model_config_file(model)).replace_filename(kOrderRecordFile);
  if (!std::filesystem::exists(path)) return kNoOrder;
  const PlacementFile record = read_placement_file(path);
  std::uint64_t hash = kHashStart;
  bool moves = false;
  for (const auto& row : record.rows) {
    moves = moves || !std::ranges::is_sorted(row);
    for (const std::int32_t expert : row)
      hash = hash_step(hash, static_cast<std::uint32_t>(expert));
  }
  return moves ? fmt::format("{:016x}", hash) : kNoOrder;
}

}  // namespace tempod::inline formats
