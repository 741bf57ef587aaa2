#include "daemon/solver/math/zipf.h"

#include <catch2/catch.hpp>

namespace tempod {

TEST_CASE("Zipf chances add up to top-k, and what a hot expert cannot take goes to the others") {
  CHECK_THAT(zipf_chances(3, 1, 1), Catch::Approx(std::vector{6 / 11.0, 3 / 11.0, 2 / 11.0}));
  CHECK_THAT(zipf_chances(3, 2, 1), Catch::Approx(std::vector{1.0, 0.6, 0.4}));
}

TEST_CASE("the skew of Zipf totals is found again") {
  const double skew = GENERATE(0.0, 0.4, 1.3);
  CHECK(fitted_skew({zipf_chances(256, 8, skew)}, 8) == Approx(skew).margin(1e-3));
}

}  // namespace tempod
