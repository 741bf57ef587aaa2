#include "daemon/solver/forecast/guard.h"

#include <cmath>

namespace tempod::inline solver {
namespace {

using Column = double BatchMakespans::*;

// How much faster one table is than another, as a fraction of the other's time.
struct Lead {
  Lead(std::span<const BatchMakespans> scores, Column ours, Column theirs) {
    double time = 0;
    double sum = 0;
    double squares = 0;
    for (const BatchMakespans& score : scores) {
      const double saved = score.*theirs - score.*ours;
      time += score.*theirs;
      sum += saved;
      squares += saved * saved;
    }
    const double n = scores.size();
    if (time == 0) return;
    mean = sum / time;
    if (n < 2) return;
    // With few batches the standard error is uncertain too, so it is widened, as in Student's t.
    const double errors = 1 + 2 / (n - 1);
    lower_bound =
        mean - errors * std::sqrt(std::max(squares - sum * sum / n, 0.0) * n / (n - 1)) / time;
  }

  double mean = 0;
  double lower_bound = 0;  // the mean less about one standard error
};

bool challenger_beats(Column rival, std::span<const BatchMakespans> scores,
                      std::span<const BatchMakespans> own) {
  const Lead lead(own, &BatchMakespans::challenger_us, rival);
  if (lead.lower_bound > kClearLead) return true;
  // Neighbouring batches may share a topic, so their errors are correlated. A small lead therefore
  // counts only if the earlier challengers were ahead too.
  const Lead earlier(scores.first(scores.size() - own.size()), &BatchMakespans::challenger_us,
                     rival);
  const Lead all(scores, &BatchMakespans::challenger_us, rival);
  return lead.mean > kGuardMargin && earlier.mean > 0 &&
         std::max(lead.lower_bound, all.lower_bound) > kGuardMargin;
}

}  // namespace

Verdict judge(std::span<const BatchMakespans> scores, int own, bool may_take_over) {
  const auto newest = scores.last(own);
  // Traffic may have shifted, so a clear result on the newest batches is enough.
  const bool baseline_wins =
      Lead(scores, &BatchMakespans::baseline_us, &BatchMakespans::served_us).mean >= 0 ||
      Lead(newest, &BatchMakespans::baseline_us, &BatchMakespans::served_us).lower_bound > 0;
  if (baseline_wins) {
    return may_take_over && challenger_beats(&BatchMakespans::baseline_us, scores, newest)
               ? Verdict::kChallenger
               : Verdict::kBaseline;
  }
  const bool takes_over =
      may_take_over && challenger_beats(&BatchMakespans::served_us, scores, newest) &&
      Lead(newest, &BatchMakespans::challenger_us, &BatchMakespans::baseline_us).mean > 0;
  return takes_over ? Verdict::kChallenger : Verdict::kKeep;
}

}  // namespace tempod::inline solver
