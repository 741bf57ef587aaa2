// The file of `tempoctl record`: a whole one, or its entries, which get their lengths here.
#include "daemon/formats/recording/recording_file.h"
#include "daemon/model/cluster.h"
#include "daemon/planner/recordings/observed_group.h"
#include "daemon/solver/forecast/replay_schedule.h"
#include "tests/fuzz/routing.h"
#include "tests/support/recording_bytes.h"

namespace tempod::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const auto& entries :
       {recording_entries({2, 2, 2, 3, 4}, 2, {1, 0.5}),
        recording_entries({3, 2, 1, 2, 3, 4}, kHistoryBatches + kRefreshBatches)}) {
    all.push_back(recording_bytes(entries));
    all.push_back(entries.front());
    for (std::size_t at = 1; at < entries.size(); ++at) all.back() += kSeparator + entries[at];
  }
  return all;
}

void check(std::string_view input) {
  const std::vector<std::string> parts = parts_of(input);
  const std::string path = as_file(parts.size() > 1 ? recording_bytes(parts) : std::string(input));
  const ObservedGroup group = read_recording(path, std::nullopt);
  EXPECT(is_recording(path));
  unrefused([&] {
    group.shape.validate();
    group.profile.validate();
    Cluster{kDefaultCost, group.speeds}.validate(group.shape.ranks);
  });
  EXPECT(std::ssize(group.placements) == group.routing.layers());
  EXPECT(group.routing.experts() == group.shape.experts);
  EXPECT(!group.sizes.empty() && std::ranges::min(group.sizes) >= 1);
  // Larger batches only take longer.
  check_routing(group.routing, {group.shape.ranks, std::min(group.sizes.front(), 16), false});
}

}  // namespace tempod::fuzz
