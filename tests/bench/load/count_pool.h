// Synthetic counts of DeepSeek-V3's shape, drawn beforehand so that a step costs the load generator
// next to nothing. Experts are as uneven as that model's, and traffic wanders among a few topics.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "daemon/model/placement.h"
#include "daemon/solver/math/random.h"

namespace tempod::load {

inline constexpr int kLayers = 58, kExperts = 256;

class CountPool {
 public:
  // `sizes` are in tokens a rank.
  explicit CountPool(const std::vector<int>& sizes);

  // One rank's counts, [layers][experts]. Ranks move over to the next topic as `step` grows.
  std::span<const Count> draw(int size, std::uint64_t step, Random& random) const;
  // [layers]: EPLB's, from loads that are a little out of date. Each `seed` gives others.
  std::vector<Placement> placements(int ranks, int slots, int seed) const;

 private:
  std::vector<std::vector<double>> totals_;              // [layers][experts]
  std::map<int, std::vector<std::vector<Count>>> rows_;  // by size: [topics][draws]
};

}  // namespace tempod::load
