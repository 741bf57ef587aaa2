#include "daemon/solver/math/rank_moments.h"

#include <catch2/catch.hpp>

#include <cmath>

namespace tempod {

namespace {

constexpr double kSharpness = 0.1;

// log2 E[2^(k * line(tokens))] for a Poisson number of tokens, term by term.
template <typename Line>
double exact_moment(double rate, Line line) {
  double sum = 0;
  double log_mass = -rate;
  for (int tokens = 0; tokens < 2 * rate + 50; ++tokens) {
    sum += std::exp(log_mass) * std::exp2(kSharpness * line(tokens));
    log_mass += std::log(rate / (tokens + 1));
  }
  return std::log2(sum);
}

}  // namespace

TEST_CASE("the closed-form moments are those of the cost model's lines") {
  const double rate = GENERATE(0.05, 1.0, 5.0, 60.0, 120.0, 128.0, 200.0, 256.0, 400.0, 1030.0);
  const Cost cost = GENERATE(true, false) ? kDefaultCost : kDefaultCost.without_traffic();
  CAPTURE(rate);
  const RankMoments moments(cost, kSharpness);

  const double memory = exact_moment(rate, [&](int tokens) {
    return memory_line(cost, cost.memory_us({tokens > 0, tokens, cost.tiles_of(tokens)}));
  });
  const auto check = [&](SlotMoment slot) {
    CHECK(moments.idle + slot.bits + std::log2(slot.factor) == Approx(memory).margin(0.03));
  };
  check(moments.slot_memory<VarianceSource::kBoth>(rate));
  check(rate <= 60 ? moments.slot_memory<VarianceSource::kActive>(rate)
                   : moments.slot_memory<VarianceSource::kTiles>(rate));

  const double compute = exact_moment(rate, [&](int tokens) { return compute_line(cost, tokens); });
  const double traffic = exact_moment(rate, [&](int tokens) { return traffic_line(cost, tokens); });
  CHECK(moments.by_tokens(rate) == Approx(std::max(compute, traffic)).epsilon(1e-4));
}

}  // namespace tempod
