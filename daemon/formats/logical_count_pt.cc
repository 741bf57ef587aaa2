#include <fmt/format.h>

#include <algorithm>

#include "daemon/formats/logical_count.h"
#include "daemon/formats/torch_file.h"
#include "proto/base/error.h"
#include "proto/rules/limits.h"

namespace tempod::inline formats {
namespace {

constexpr std::int64_t kMaxSteps = 1 << 24;  // SGLang's ring holds 1,000

TorchTensor logical_count_of(const TorchFile& file) {
  if (!file.contains("logical_count")) {
    if (file.contains("records")) {
      refuse("this dump has no totals; record with --expert-distribution-recorder-mode stat");
    }
    if (file.contains("physical_to_logical_map")) {
      refuse("this is a placement, with no routing data; give a recorder dump or a .npy");
    }
    refuse(R"(it has no key "logical_count"; save {"logical_count": tensor}, as SGLang does)");
  }
  TorchTensor tensor = file.tensor("logical_count");
  if (tensor.shape.size() == 2) {
    tensor.shape.insert(tensor.shape.begin(), 1);
    tensor.strides.insert(tensor.strides.begin(), 0);
  }
  if (tensor.shape.size() != 3) {
    refuse(
        fmt::format("logical_count has the shape [{}]; it must be [layers, experts] or "
                    "[steps, layers, experts]",
                    fmt::join(tensor.shape, ", ")));
  }
  require_range("the number of steps", tensor.shape[0], 1, kMaxSteps);
  require_range("the number of layers", tensor.shape[1], 1, kMaxLayers);
  require_range("the number of experts", tensor.shape[2], 1, kMaxExperts);
  return tensor;
}

}  // namespace

LogicalCount read_logical_count_pt(const std::string& path) {
  const TorchFile file(path);
  const TorchTensor tensor = logical_count_of(file);
  std::vector rows(tensor.shape[1], std::vector<double>(tensor.shape[2]));
  std::vector<bool> busy(tensor.shape[0]);
  file.for_each(tensor, [&](std::span<const std::int64_t> index, double count) {
    if (!(count >= 0 && count <= kMaxLogicalCount)) {
      refuse("logical_count is ", count, " at step ", index[0], ", layer ", index[1], ", expert ",
             index[2], "; a count must be from 0 to ", kMaxLogicalCount);
    }
    rows[index[1]][index[2]] += count;
    if (count > 0) busy[index[0]] = true;
  });
  return {std::move(rows), std::ranges::count(busy, true)};
}

}  // namespace tempod::inline formats
