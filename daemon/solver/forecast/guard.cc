#include "daemon/solver/forecast/guard.h"

#include <cmath>

namespace tempod::inline solver {
namespace {

using Column = double Score::*;

// How much faster one table is than another, as a part of the other's time.
struct Lead {
  Lead(std::span<const Score> scores, Column ours, Column theirs) {
    double time = 0;
    double sum = 0;
    double squares = 0;
    for (const Score& score : scores) {
      const double saved = score.*theirs - score.*ours;
      time += score.*theirs;
      sum += saved;
      squares += saved * saved;
    }
    const double n = scores.size();
    if (time == 0) return;
    mean = sum / time;
    if (n < 2) return;
    // Few batches also misjudge their own scatter, as in Student's law.
    const double errors = 1 + 2 / (n - 1);
    sure = mean - errors * std::sqrt(std::max(squares - sum * sum / n, 0.0) * n / (n - 1)) / time;
  }

  double mean = 0;
  double sure = 0;  // the mean less its likely error
};

bool challenger_beats(Column rival, std::span<const Score> scores, std::span<const Score> own) {
  const Lead lead(own, &Score::challenger_us, rival);
  if (lead.sure > kClearLead) return true;
  // Neighbouring batches may share a topic, and then they all err alike. A small lead therefore
  // counts only if the challengers before this one were ahead too.
  const Lead forerunners(scores.first(scores.size() - own.size()), &Score::challenger_us, rival);
  const Lead all(scores, &Score::challenger_us, rival);
  return lead.mean > kGuardMargin && forerunners.mean > 0 &&
         std::max(lead.sure, all.sure) > kGuardMargin;
}

}  // namespace

Verdict judge(std::span<const Score> scores, int own) {
  const auto newest = scores.last(own);
  // The newest batches speak alone when they are clear: traffic may have shifted.
  const bool baseline_wins = Lead(scores, &Score::baseline_us, &Score::served_us).mean >= 0 ||
                             Lead(newest, &Score::baseline_us, &Score::served_us).sure > 0;
  if (baseline_wins) {
    return challenger_beats(&Score::baseline_us, scores, newest) ? Verdict::kChallenger
                                                                 : Verdict::kBaseline;
  }
  const bool takes_over = challenger_beats(&Score::served_us, scores, newest) &&
                          Lead(newest, &Score::challenger_us, &Score::baseline_us).mean > 0;
  return takes_over ? Verdict::kChallenger : Verdict::kKeep;
}

}  // namespace tempod::inline solver
