#include "daemon/solver/forecast/loss_budget.h"

#include <algorithm>

#include "daemon/model/history.h"

namespace tempod::inline solver {
namespace {

// Of the baseline's time. It is the most that is lost in the long run, and keeps noise from
// overdrawing a table that breaks even.
constexpr double kAllowance = 0.002;
constexpr double kPartOfChallengersSaving = 1.0 / 8;
// In batches' times.
constexpr double kOverdraft = 0.5;
constexpr double kMostSaved = 16;
constexpr double kMostDebtFromChallengers = 4;
constexpr double kUsualSpread = 2;
// Of the time by which a batch exceeds that spread.
constexpr double kReserve = 0.25;

}  // namespace

void LossBudget::add(const BandTimes& baseline_us, const BandTimes& served_us,
                     const BandTimes& challenger_us) {
  const double given_us = baseline_us[kGivenCost];
  batch_us_ += (given_us - batch_us_) / (batch_us_ > 0 ? kHistoryBatches : 1);
  // Where sizes are mixed, one large batch can lose as much as many others have saved. So a reserve
  // for the largest is set aside, and has to be earned first.
  const double due_us =
      std::max(kReserve * (given_us - kUsualSpread * batch_us_) - reserve_us_, 0.0);
  reserve_us_ += due_us;
  for (int point = 0; point < kBandPoints; ++point) {
    double& balance = balance_us_[point];
    balance += baseline_us[point] * (1 + kAllowance) - served_us[point] - due_us;
    if (is_overdrawn_) {
      const double saving = kPartOfChallengersSaving * (baseline_us[point] - challenger_us[point]);
      const double floor = std::min(balance, -kMostDebtFromChallengers * batch_us_);
      // What was never served earns no savings to spend later.
      balance = std::clamp(balance + saving, floor, std::max(balance, 0.0));
    }
    balance = std::min(balance, kMostSaved * batch_us_);
  }
  is_overdrawn_ = std::ranges::min(balance_us_) < (is_overdrawn_ ? 0 : -kOverdraft * batch_us_);
}

}  // namespace tempod::inline solver
