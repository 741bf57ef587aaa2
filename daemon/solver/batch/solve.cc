#include "daemon/solver/batch/solve.h"

#include <algorithm>
#include <utility>

#include "daemon/solver/batch/baselines.h"
#include "daemon/solver/batch/same_step.h"
#include "daemon/solver/batch/tempo.h"
#include "daemon/solver/batch/tempo_fast.h"
#include "daemon/solver/batch/token_lp.h"

namespace tempod::inline solver {
namespace {

void check_batch(Policy policy, const Placement& placement, const Cluster& cluster,
                 std::span<const Count> counts) {
  if (policy == Policy::kNearest) {
    refuse(
        "the policy nearest needs to know where tokens start, and a batch's counts do not say; "
        "choose another, or use tempoctl replay");
  }
  if (std::ssize(counts) != placement.experts()) {
    refuse("counts has ", counts.size(), " entries for ", placement.experts(),
           " experts; give one for each expert");
  }
  cluster.validate(placement.ranks());
}

Answer solve_tempo(const Placement& placement, const Cluster& given,
                   std::span<const Count> counts) {
  const Cluster cluster = given.for_batch(counts);
  const Problem problem(placement, cluster, counts);
  const Bracket bracket = bracket_optimum(problem);
  Answer answer{problem.dispatch_of(bracket.split()), bracket.makespan(), bracket.makespan()};
  if (bracket.closed()) return answer;
  // These two rules work on slots, so the bracket has not tried them.
  for (const auto rule : {dispatch_uniform, dispatch_static}) {
    Dispatch tokens = rule(placement, counts);
    if (const double time = makespan(placement, cluster, tokens); time < answer.makespan_us) {
      answer = {std::move(tokens), time};
    }
  }
  answer.lower_bound_us = std::min(bracket.bound(), answer.makespan_us);
  return answer;
}

}  // namespace

Dispatch dispatch_batch(Policy policy, const Placement& placement, const Cluster& given,
                        std::span<const Count> counts) {
  check_batch(policy, placement, given, counts);
  const Cluster cluster = given.delta_sways_dispatch() ? given.for_batch(counts) : given;
  if (policy == Policy::kTempo) return solve_tempo(placement, cluster, counts).tokens;
  if (policy == Policy::kUniform) return dispatch_uniform(placement, counts);
  if (policy == Policy::kStatic) return dispatch_static(placement, counts);
  if (policy == Policy::kSameStep) return dispatch_same_step(placement, cluster, counts);
  const Problem problem(placement, cluster, counts);
  if (policy == Policy::kTokenLp) return problem.dispatch_of(split_token_lp(problem));
  if (policy == Policy::kMetro) return problem.dispatch_of(split_metro(problem));
  return problem.dispatch_of(split_tempo_fast(problem));
}

Answer solve_batch(Policy policy, const Placement& placement, const Cluster& cluster,
                   std::span<const Count> counts) {
  if (policy == Policy::kTempo) {
    check_batch(policy, placement, cluster, counts);
    return solve_tempo(placement, cluster, counts);
  }
  Answer answer{.tokens = dispatch_batch(policy, placement, cluster, counts)};
  answer.makespan_us = makespan(placement, cluster, answer.tokens);
  answer.lower_bound_us = Problem(placement, cluster.for_batch(counts), counts).fixed_makespan();
  return answer;
}

}  // namespace tempod::inline solver
