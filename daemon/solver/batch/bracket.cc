#include "daemon/solver/batch/bracket.h"

#include <utility>

#include "daemon/solver/batch/tempo_fast.h"
#include "daemon/solver/batch/token_lp.h"

namespace tempod::inline solver {

Bracket::Bracket(const Problem& problem) : problem_(problem), bound_(problem.fixed_makespan()) {
  const Schedule greedy = greedy_schedule(problem);
  split_ = greedy.split();
  makespan_ = greedy.time(greedy.bottleneck());
}

void Bracket::offer(Split rival) {
  if (const double time = problem_.makespan_of(rival); time < makespan_) {
    split_ = std::move(rival);
    makespan_ = time;
  }
}

// Whether some rank's tokens alone take longer than the bound. If not, balancing tokens improves
// neither the split nor the bound.
bool Bracket::tokens_exceed_bound() const {
  for (int rank = 0; rank < problem_.ranks(); ++rank) {
    std::int64_t tokens = problem_.fixed(rank).tokens;
    for (const int link : problem_.links_of(rank)) tokens += split_[link];
    if (token_time(problem_.cost(), tokens) > bound_ * problem_.cluster().speed(rank)) return true;
  }
  return false;
}

// Balances the split's tokens with at most `most(link)` on each link, and offers the result.
// Returns its makespan on the compute and traffic lines.
template <typename Most>
double Bracket::offer_levelled(Most most) {
  if (closed() || !tokens_exceed_bound()) return bound_;
  Flow flow(problem_);
  for (int link = 0; link < std::ssize(split_); ++link) {
    flow.set_range(link, 0, most(link));
    flow.add(link, split_[link]);
  }
  const double level = level_tokens(problem_, problem_.cost(), flow, bound_);
  offer(flow.amounts());
  return level;
}

void Bracket::apply_token_lp() {
  bound_ = offer_levelled([&](int link) { return problem_.choice_of(link).tokens; });
}

void Bracket::polish() {
  offer_levelled([&](int link) {
    return problem_.tokens_at_same_memory(problem_.load_of(link, split_[link]));
  });
}

}  // namespace tempod::inline solver
