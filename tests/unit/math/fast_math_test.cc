#include "daemon/solver/math/fast_math.h"

#include <catch2/catch.hpp>

#include <algorithm>

namespace tempod {

TEST_CASE("the fast exponential and logarithm keep their stated errors") {
  double exp_error = 0;
  double log_error = 0;
  for (int step = -3000; step <= 3000; ++step) {
    const float x = step * 0.0131F;
    exp_error = std::max<double>(exp_error, std::abs(fast_exp2(x) / std::exp2(x) - 1));
    log_error = std::max<double>(log_error, std::abs(fast_log2(std::exp2(x)) - x));
  }
  for (const float z : {-3.0F, -1.0F, 0.0F, 0.4F, 1.0F, 2.0F}) {
    CHECK(normal_tail(z) == Approx(std::erfc(z / std::sqrt(2)) / 2).epsilon(0.06));
    CHECK(rough_inverse_root(std::exp(z)) == Approx(std::exp(-z / 2)).epsilon(0.04));
  }
  CHECK(exp_error < 1e-5);
  CHECK(log_error < 2e-4);
  CHECK(fast_exp2(-1e30F) == std::exp2(-40.0F));
}

}  // namespace tempod
