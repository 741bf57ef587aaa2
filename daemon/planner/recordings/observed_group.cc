#include "daemon/planner/recordings/observed_group.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "daemon/formats/json_input.h"
#include "daemon/formats/profile_json.h"
#include "daemon/model/cluster.h"
#include "daemon/planner/workloads/routing_file.h"
#include "daemon/planner/workloads/sampled_workload.h"
#include "proto/grpc/convert.h"

namespace tempod::inline planner {
namespace {

constexpr std::size_t kMostSizes = 4;
constexpr double kRarestShare = 0.02;

std::vector<int> common_sizes(const v1::Snapshot& snapshot, int picks_per_unit) {
  std::vector sizes(snapshot.sizes().begin(), snapshot.sizes().end());
  std::erase_if(sizes, [](const auto& size) { return !(size.batches() > 0 && size.picks() > 0); });
  std::ranges::sort(sizes, std::greater(), &v1::BatchSize::batches);
  std::vector<int> tokens;
  for (const v1::BatchSize& size : sizes) {
    if (tokens.size() == kMostSizes || size.batches() < kRarestShare * sizes[0].batches()) break;
    const auto each = static_cast<int>(
        std::clamp<double>(std::round(size.picks() / picks_per_unit), 1, kMaxTokensPerRank));
    if (std::ranges::count(tokens, each) == 0) tokens.push_back(each);
  }
  return tokens;
}

}  // namespace

ObservedGroup observe(const v1::Snapshot& snapshot, std::optional<int> top_k,
                      const std::string& origin) {
  ObservedGroup group{.shape = from_proto(snapshot.group()).shape};
  const GroupShape& shape = group.shape;
  shape.validate();
  group.profile = profile_from_json(parse_json_object(snapshot.profile_json()));
  group.speeds = {snapshot.speeds().begin(), snapshot.speeds().end()};
  Cluster{kDefaultCost, group.speeds}.validate(shape.ranks);
  if (snapshot.recent_counts_size() != shape.layers * shape.experts) {
    refuse("its counts do not have its shape");
  }

  std::vector<const v1::Placement*> latest(shape.layers);
  for (const v1::Placement& placement : snapshot.placements()) {
    require_range("a placement's layer", placement.layer(), 0, shape.layers - 1);
    require_range("a placement's slots", placement.phy2log_size(), shape.slots, shape.slots);
    latest[placement.layer()] = &placement;
  }
  std::vector<std::vector<double>> totals;
  std::vector<bool> dense;
  for (int layer = 0; layer < shape.layers; ++layer) {
    const auto first = snapshot.recent_counts().begin() + layer * shape.experts;
    std::vector<double> row(first, first + shape.experts);
    dense.push_back(latest[layer] == nullptr || std::ranges::max(row) == 0);
    if (dense.back() && latest[layer] != nullptr) group.silent_layers.push_back(layer);
    if (dense.back()) continue;
    totals.push_back(std::move(row));
    const auto& phy2log = latest[layer]->phy2log();
    group.placements.emplace_back(shape.ranks, shape.experts,
                                  std::vector(phy2log.begin(), phy2log.end()));
  }

  if (!top_k && snapshot.top_k() > 0) top_k = snapshot.top_k();
  if (!top_k) group.assumed.push_back(fmt::format("top-{}", kAssumedTopK));
  const int picks_per_token = top_k.value_or(kAssumedTopK);
  require_range("top-k", picks_per_token, 1, kMaxTopK);
  group.sizes = common_sizes(snapshot, picks_per_token * shape.ranks);
  group.batch_sizes = common_sizes(snapshot, picks_per_token);
  if (totals.empty() || group.sizes.empty()) {
    refuse("it has no step with tokens; send the engine some requests first");
  }
  group.routing =
      sampled_routing(std::move(totals), picks_per_token, origin + dense_layers_note(dense));
  group.routing.dense = std::move(dense);
  return group;
}

}  // namespace tempod::inline planner
