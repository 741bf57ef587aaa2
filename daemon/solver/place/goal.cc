#include "daemon/solver/place/goal.h"

#include <algorithm>
#include <limits>

#include "proto/rules/replicas.h"

namespace tempod::inline solver {

void PlaceGoal::validate_without_zones(int experts) const {
  check_layer_shape(ranks, experts, slots);
  require_range("top-k", top_k, 1, std::min(kMaxTopK, experts));
  require_range("the number of batch sizes", std::ssize(sizes), 1, kMaxBatchSizes);
  for (const BatchSize& size : sizes) {
    require_range("tokens a rank", size.tokens_per_rank, 1, kMaxTokensPerRank);
    require_range("the tokens of a batch, over all ranks,", tokens(size), 1,
                  std::numeric_limits<Count>::max());
    size.cost.validate();
  }
  if (!(effort >= 0 && effort <= 1000)) refuse("the effort is ", effort, "; it must be 0 to 1000");
  require_range("the number of groups", groups, 1, experts);
  require_range("ranks a node", ranks_per_node, 1, kMaxRanks);
  if (experts % groups != 0) {
    refuse(experts, " experts do not divide into ", groups, " groups; give the model's n_group");
  }
}

void PlaceGoal::validate(int experts) const {
  validate_without_zones(experts);
  if (groups > 1 && ranks > ranks_per_node && ranks % ranks_per_node != 0) {
    refuse(ranks, " ranks do not fill nodes of ", ranks_per_node, "; place without groups");
  }
  if (groups % zones() != 0) {
    refuse(groups, " groups do not divide among ", zones(),
           " nodes; place without groups, as EPLB does then");
  }
}

}  // namespace tempod::inline solver
