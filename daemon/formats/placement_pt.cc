// SGLang's physical_to_logical_map, as torch.save wrote it.
#include <cmath>

#include "daemon/formats/placement_syntax.h"
#include "daemon/formats/torch_file.h"
#include "proto/base/error.h"

namespace tempod::inline formats {

PlacementFile placement_from_pt(const std::string& path) {
  const TorchFile saved(path);
  if (!saved.contains(kSglangKey)) {
    if (saved.contains("logical_count")) refuse_as_placement("counts");
    refuse("this is no placement: it has no key \"", kSglangKey, "\"");
  }
  const TorchTensor tensor = saved.tensor(kSglangKey);
  if (tensor.shape.size() != 2) refuse(kSglangKey, " must be [layers, slots]");
  require_range("the number of layers", tensor.shape[0], 1, kMaxLayers);
  require_range("the number of slots", tensor.shape[1], 1, kMaxSlots);
  std::vector rows(tensor.shape[0], std::vector<std::int32_t>(tensor.shape[1]));
  saved.for_each(tensor, [&](std::span<const std::int64_t> index, double expert) {
    if (!(expert >= kEmptySlot && expert < kMaxExperts) || expert != std::floor(expert)) {
      refuse("layer ", index[0], ", slot ", index[1], " holds ", expert, ", which is no expert");
    }
    rows[index[0]][index[1]] = static_cast<std::int32_t>(expert);
  });
  PlacementFile file;
  for (auto& row : rows) add_row(file, static_cast<int>(file.rows.size()), std::move(row));
  return file;
}

}  // namespace tempod::inline formats
