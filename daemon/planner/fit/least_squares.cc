#include "daemon/planner/fit/least_squares.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tempod::inline planner {
namespace {

constexpr int kUnknowns = 3;
constexpr double kRounding = 1e-10;

// The normal equations, under Gauss-Jordan elimination.
struct Equations {
  std::array<Terms, kUnknowns> matrix;
  Terms right;
  Terms diagonal = {matrix[0][0], matrix[1][1], matrix[2][2]};  // before any elimination

  // Whether anything is left of the unknown's column beside those eliminated so far.
  bool independent(int unknown) const {
    return matrix[unknown][unknown] > kRounding * diagonal[unknown];
  }

  bool eliminate(int unknown) {
    if (!independent(unknown)) return false;
    for (int row = 0; row < kUnknowns; ++row) {
      if (row == unknown) continue;
      const double factor = matrix[row][unknown] / matrix[unknown][unknown];
      for (int i = 0; i < kUnknowns; ++i) matrix[row][i] -= factor * matrix[unknown][i];
      right[row] -= factor * right[unknown];
    }
    return true;
  }
};

}  // namespace

void LeastSquares::add(const Terms& terms, double weight) {
  for (int row = 0; row < kUnknowns; ++row) {
    for (int i = 0; i < kUnknowns; ++i) gram_[row][i] += weight * terms[row] * terms[i];
    sums_[row] += weight * terms[row];
  }
}

// The optimum is the free one over some subset of the unknowns, so try them all. Those without
// x[0] come first and win ties: a slope extrapolates better than a fixed time.
Terms LeastSquares::solve() const {
  Terms best{};
  double best_gain = 0;
  for (const unsigned subset : {0b010U, 0b110U, 0b100U, 0b001U, 0b011U, 0b101U, 0b111U}) {
    const auto chosen = [subset](int unknown) { return (subset >> unknown & 1U) != 0; };
    Equations equations{gram_, sums_};
    bool regular = true;
    for (int i = 0; i < kUnknowns; ++i) regular = regular && (!chosen(i) || equations.eliminate(i));
    if (!regular) continue;
    Terms x{};
    for (int i = 0; i < kUnknowns; ++i) {
      if (chosen(i)) x[i] = equations.right[i] / equations.matrix[i][i];
    }
    const double gain = dot(x, sums_);  // the fall in the sum of squares
    if (std::ranges::min(x) >= 0 && gain > best_gain * (1 + kRounding)) {
      best = x;
      best_gain = gain;
    }
  }
  return best;
}

double LeastSquares::standard_error(int unknown, double noise) const {
  Equations equations{gram_, sums_};
  for (int other = 0; other < kUnknowns; ++other) {
    if (other != unknown) equations.eliminate(other);
  }
  if (!equations.independent(unknown)) return std::numeric_limits<double>::infinity();
  return noise / std::sqrt(equations.matrix[unknown][unknown]);
}

}  // namespace tempod::inline planner
