#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/formats/input_file.h"
#include "daemon/formats/recording/group_traffic.h"
#include "daemon/formats/recording/recording_file.h"
#include "daemon/planner/recordings/observed_group.h"
#include "daemon/planner/recordings/recorded_workload.h"
#include "daemon/solver/forecast/replay_schedule.h"
#include "proto/grpc/convert.h"

namespace tempod::inline planner {
namespace {

// Later batches add to the totals, but are not played.
constexpr std::size_t kMostIndexed = 1 << 18;
// With fewer, a table would be judged on batches that it was made from.
constexpr int kFewestToPlay = kHistoryBatches + kRefreshBatches;

struct RecordingScan {
  v1::Snapshot snapshot;  // with the latest placements, and the recorded steps' traffic
  std::vector<RecordedBatch> batches;
  std::int64_t unread_bytes = 0;
};

void index_batches(const GroupShape& shape, const WholeStep& step, std::int64_t offset,
                   std::vector<RecordedBatch>& batches) {
  const std::size_t width = shape.nodes() * shape.experts;
  for (int micro_batch = 0; micro_batch < shape.micro_batches; ++micro_batch) {
    double picks = 0;
    for (int layer = 0; layer < shape.layers; ++layer) {
      const auto row = step.counts.begin() + (micro_batch * shape.layers + layer) * width;
      picks = std::max(picks, std::accumulate(row, row + width, 0.0));
    }
    if (picks > 0) batches.push_back({offset, micro_batch, picks});
  }
}

// Zeros in place of a step's counts are more numbers than it should have, and in a placement they
// put expert 0 in slot after slot.
bool is_whole(const v1::Recorded& entry, const GroupShape& shape) {
  if (entry.has_step()) return entry.step().counts_size() == shape.step_counts() * shape.nodes();
  const auto& phy2log = entry.placement().phy2log();
  return phy2log.size() == shape.slots && phy2log[std::max(shape.slots - 2, 0)] != 0;
}

RecordingScan scan(const std::string& path) {
  RecordingReader reader(path);
  const auto first = reader.next();
  if (!first || !first->has_snapshot()) refuse("it ends before its first step; record it again");
  RecordingScan found{.snapshot = first->snapshot(), .batches = {}};
  const GroupShape shape = from_proto(found.snapshot.group()).shape;
  shape.validate();

  GroupTraffic traffic(shape, /*fades=*/false);
  auto& placements = *found.snapshot.mutable_placements();
  for (std::int64_t offset = reader.offset(); const auto entry = reader.next();
       offset = reader.offset()) {
    if (reader.ends_in_zeros() && !is_whole(*entry, shape)) {
      reader.seek(offset);
      break;
    }
    if (entry->has_placement()) {
      require_range("a placement's layer", entry->placement().layer(), 0, shape.layers - 1);
      const auto old =
          std::ranges::find(placements, entry->placement().layer(), &v1::Placement::layer);
      *(old != placements.end() ? &*old : placements.Add()) = entry->placement();
    }
    if (!entry->has_step()) continue;
    const v1::RecordedStep& step = entry->step();
    if (!is_whole(*entry, shape)) {
      refuse("the step at byte ", offset, " does not have the group's shape");
    }
    require_range("a step's ranks", step.ranks(), 1, shape.ranks);
    const WholeStep whole{.size_class = size_class_of(step.group_tokens(), shape.ranks),
                          .group_tokens = step.group_tokens(),
                          .ranks = step.ranks(),
                          .counts = {step.counts().begin(), step.counts().end()}};
    traffic.record(whole);
    if (whole.ranks == shape.ranks && found.batches.size() < kMostIndexed) {
      index_batches(shape, whole, offset, found.batches);
    }
  }
  traffic.describe_recent(found.snapshot);
  found.unread_bytes = reader.bytes_left();
  return found;
}

}  // namespace

ObservedGroup read_recording(const std::string& path, std::optional<int> top_k) {
  return naming(path, [&] {
    RecordingScan found = scan(path);
    std::string origin = fmt::format("a real recording of {} steps", found.snapshot.steps());
    if (found.unread_bytes > 0) {
      origin += fmt::format(", cut short ({} bytes are not read)", found.unread_bytes);
    }
    ObservedGroup group = observe(found.snapshot, top_k, origin);

    std::vector<int> layers;
    for (int layer = 0; layer < group.shape.layers; ++layer) {
      if (!group.routing.dense[layer]) layers.push_back(layer);
    }
    group.routing.play = [=, sample = group.routing.play, batches = std::move(found.batches),
                          shape = group.shape, picks = group.routing.top_k](const Excerpt& wanted) {
      RecordedExcerpt excerpt{path, shape, {}, of_layers(layers, wanted.layers), origin};
      const bool same_tokens = wanted.batch.same_tokens;
      const int sources = same_tokens ? 1 : shape.ranks;
      const int size_class = size_class_of(wanted.batch.tokens_per_rank, 1);
      std::ranges::copy_if(batches, std::back_inserter(excerpt.batches), [&](const auto& batch) {
        const auto tokens = std::max(std::llround(batch.picks / picks / sources), 1LL);
        return size_class_of(tokens, 1) == size_class;
      });
      const auto count = std::ssize(excerpt.batches);
      if (wanted.batch.ranks != sources || count < kFewestToPlay) return sample(wanted);
      excerpt.description += fmt::format(
          "; its own {} batches of {} to {} tokens{} are played{}", count,
          least_tokens_per_rank(size_class), 2 * least_tokens_per_rank(size_class) - 1,
          same_tokens ? "" : " a rank", count < wanted.steps ? ", some of them again" : "");
      return recorded_workload(std::move(excerpt), wanted.batch, sample(wanted));
    };
    return group;
  });
}

}  // namespace tempod::inline planner
