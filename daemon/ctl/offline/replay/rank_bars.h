// Each rank's time in one layer, under two policies side by side. A mean over the layers would hide
// what there is to see, since each layer has another slowest rank.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <array>
#include <optional>
#include <string>

#include "daemon/planner/replay/evaluate.h"

namespace tempod::inline ctl {

class RankBars {
 public:
  // Without `layer`, the one in which `right` has its median gain over `left`.
  RankBars(const PolicyResult& left, const PolicyResult& right, std::optional<int> layer);

  std::string text() const;
  nlohmann::ordered_json json() const;

 private:
  int layer_;
  bool is_median_;
  std::array<Policy, 2> policies_;
  std::array<LayerResult, 2> sides_;
};

}  // namespace tempod::inline ctl
