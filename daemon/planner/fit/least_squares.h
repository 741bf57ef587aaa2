// Least squares in up to three unknowns, which is all that a line of the cost model has.
#pragma once

#include <array>

namespace tempod::inline planner {

using Terms = std::array<double, 3>;  // a line's constants, or what multiplies them

inline double dot(const Terms& left, const Terms& right) {
  return left[0] * right[0] + left[1] * right[1] + left[2] * right[2];
}

// Finds x to make dot(terms, x) near 1 for each row added. With a row's terms divided by its
// measured time, the residual is the relative error.
class LeastSquares {
 public:
  void add(const Terms& terms, double weight = 1);

  // The best x >= 0. Where the rows cannot tell two unknowns apart, one of them is 0.
  Terms solve() const;

  // Of x[unknown], if the rows' errors have the deviation `noise`; infinite if they leave it free.
  double standard_error(int unknown, double noise) const;

 private:
  std::array<Terms, 3> gram_{};
  Terms sums_{};
};

}  // namespace tempod::inline planner
