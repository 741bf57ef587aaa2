#include "daemon/formats/recording/group_traffic.h"

#include <algorithm>
#include <cmath>

namespace tempod::inline formats {

GroupTraffic::GroupTraffic(const GroupShape& shape, bool fades)
    : shape_(shape),
      fades_(fades),
      totals_(shape.layers * shape.experts),
      faded_(totals_.size()),
      quiet_steps_(shape.layers) {}

void GroupTraffic::record(const WholeStep& step) {
  const Count* count = step.counts.data();
  std::vector<std::uint64_t> layer_picks(shape_.layers);
  const double to_whole_group = static_cast<double>(shape_.ranks) / step.ranks;
  for (int pass = 0; pass < shape_.micro_batches * shape_.layers; ++pass) {
    std::uint64_t* totals = &totals_[pass % shape_.layers * shape_.experts];
    std::uint64_t picks = 0;
    for (int node = 0; node < shape_.nodes(); ++node) {
      for (int expert = 0; expert < shape_.experts; ++expert, ++count) {
        totals[expert] += *count;
        picks += *count;
      }
    }
    layer_picks[pass % shape_.layers] += picks;
    sizes_[step.size_class].batches += picks > 0;
    sizes_[step.size_class].picks += static_cast<double>(picks) * to_whole_group;
  }
  if (const std::uint64_t most = std::ranges::max(layer_picks); most + step.group_tokens > 0) {
    for (int layer = 0; layer < shape_.layers; ++layer) {
      int& quiet = quiet_steps_[layer];
      quiet = layer_picks[layer] > 0 ? 0 : std::min(quiet + 1, kSilentAfterSteps);
    }
    if (most > 0 && step.group_tokens > 0 && step.ranks == shape_.ranks) {
      picks_ += static_cast<double>(most);
      tokens_ += static_cast<double>(step.group_tokens);
    }
  }
  if (++steps_ % kHalfLifeSteps == 0 && fades_) fade();
}

void GroupTraffic::fade() {
  for (std::size_t i = 0; i < totals_.size(); ++i) faded_[i] += (totals_[i] - faded_[i]) / 2;
  for (Size& size : sizes_) size = {size.batches / 2, size.picks / 2};
}

void GroupTraffic::describe_totals(v1::GroupStatus& status) const {
  for (int layer = 0; layer < shape_.layers; ++layer) {
    const auto row = std::span(totals_).subspan(layer * shape_.experts, shape_.experts);
    status.add_counts()->mutable_logical_count()->Add(row.begin(), row.end());
  }
}

void GroupTraffic::describe_recent(v1::Snapshot& snapshot) const {
  snapshot.clear_recent_counts();
  snapshot.clear_sizes();
  snapshot.set_steps(steps_);
  // Rounded up, because an engine's token count may include padding, whose picks are not counted.
  if (tokens_ > 0) {
    snapshot.set_top_k(
        static_cast<int>(std::clamp<double>(std::ceil(picks_ / tokens_ - 0.05), 1, kMaxTopK)));
  }
  for (std::size_t i = 0; i < totals_.size(); ++i) {
    snapshot.add_recent_counts(totals_[i] - faded_[i]);
  }
  for (const Size& size : sizes_) {
    if (size.batches == 0) continue;
    v1::BatchSize& shown = *snapshot.add_sizes();
    shown.set_picks(size.picks / size.batches);
    shown.set_batches(size.batches);
  }
}

}  // namespace tempod::inline formats
