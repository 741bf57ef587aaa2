#include "daemon/planner/checkpoints/expert_order.h"

#include <algorithm>
#include <numeric>

#include "daemon/formats/input_file.h"

namespace tempod::inline planner {
namespace {

void check_row(const std::vector<std::int32_t>& row, const ModelConfig& model) {
  std::vector<bool> seen(model.experts);
  const int group_size = model.experts / model.router_groups;
  for (int id = 0; id < model.experts; ++id) {
    const int expert = row[id];
    require_range("an expert", expert, 0, model.experts - 1);
    if (seen[expert]) refuse("expert ", expert, " is there twice; an order has each once");
    seen[expert] = true;
    if (const int first = row[id - id % group_size]; first / group_size != expert / group_size) {
      refuse("experts ", first, " and ", expert, " would share one of the router's ",
             model.router_groups, " groups, which changes the model; keep each run of ", group_size,
             " ids together");
    }
  }
}

ExpertOrder order_of(const PlacementFile& file, const ModelConfig& model) {
  if (file.slots() != model.experts) {
    refuse("it has ", file.slots(), " slots a layer for ", model.experts,
           " experts; a checkpoint holds no replicas, so place with --slots ", model.experts);
  }
  if (file.format != PlacementFormat::kTrtllm && file.rows.size() != model.dense.size() &&
      file.rows.size() != model.moe_layers) {
    refuse("it has ", file.rows.size(), " rows; give one for each of the model's ",
           model.dense.size(), " layers");
  }
  if (model.experts % model.router_groups != 0) {
    refuse("the model's experts do not divide into its router's ", model.router_groups, " groups");
  }
  const std::vector<int> rows = rows_of_layers(file, model.dense);
  auto row = rows.begin();
  ExpertOrder order(model.dense.size(), std::vector<std::int32_t>(model.experts));
  for (std::size_t layer = 0; layer < order.size(); ++layer) {
    std::iota(order[layer].begin(), order[layer].end(), 0);
    if (model.dense[layer]) continue;
    order[layer] = file.rows[*row++];
    naming("layer " + std::to_string(layer), [&] { check_row(order[layer], model); });
  }
  return order;
}

}  // namespace

ExpertOrder read_expert_order(const std::string& placement_path, const ModelConfig& model) {
  const PlacementFile file = read_placement_file(placement_path);
  return naming(placement_path, [&] { return order_of(file, model); });
}

ExpertOrder compose_orders(const ExpertOrder& first, ExpertOrder second) {
  for (std::size_t layer = 0; layer < second.size(); ++layer) {
    for (std::int32_t& expert : second[layer]) expert = first[layer][expert];
  }
  return second;
}

}  // namespace tempod::inline planner
