#include <catch2/catch.hpp>

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "daemon/solver/math/top_k_sampler.h"

namespace tempod {
namespace {

struct Moments {
  double samples = 0;
  double mean = 0;
  double squared_deviations = 0;

  void add(double value) {
    samples += 1;
    const double deviation = value - mean;
    mean += deviation / samples;
    squared_deviations += deviation * (value - mean);
  }

  // Within five standard errors for the mean, and a tenth for the variance.
  void check_binomial(double trials, double chance) const {
    const double variance = trials * chance * (1 - chance);
    CHECK(mean == Approx(trials * chance).margin(5 * std::sqrt(variance / samples)));
    CHECK(squared_deviations / samples == Approx(variance).epsilon(0.1).margin(1e-9));
  }
};

}  // namespace

TEST_CASE("integer draws cover their range evenly, both ends included") {
  Random random{1};
  std::map<int, int> counts;
  for (int draw = 0; draw < 40'000; ++draw) ++counts[random.between(-1, 2)];
  CHECK(counts.size() == 4);
  for (int value = -1; value <= 2; ++value) CHECK(counts[value] == Approx(10'000).margin(400));
}

TEST_CASE("binomial draws have the right mean and variance by each method") {
  const std::int64_t trials = GENERATE(0, 1, 16, 17, 100, 5000, 100'000'000);
  const double chance = GENERATE(0.0, 0.03, 0.2, 0.5, 0.9, 1.0);
  CAPTURE(trials, chance);
  Random random{trials};
  Moments moments;
  for (int draw = 0; draw < 100'000; ++draw) moments.add(random.binomial(trials, chance));
  moments.check_binomial(trials, chance);
}

TEST_CASE("ids and counts are both drawn as often as the weights say") {
  // Chances of being in a token of top-3. Drawing by weight and rejecting repeats misses these.
  const std::vector<double> chances{0.9, 0.05, 0.6, 0, 0.35, 0.1, 0.75, 0.25};
  const TopKSampler sampler(chances, 3, Random{GENERATE(1, 2, 3)});
  CHECK(!sampler.is_capped());
  constexpr int kTokens = 100;
  std::vector<Moments> of_ids(chances.size());
  std::vector<Moments> of_counts(chances.size());
  std::vector<std::int32_t> ids(kTokens * 3);
  std::vector<Count> counts(chances.size());
  int wrong_totals = 0;
  for (int batch = 0; batch < 6000; ++batch) {
    sampler.draw_ids({batch}, ids);
    sampler.draw_counts({batch}, kTokens, counts);
    wrong_totals += std::reduce(counts.begin(), counts.end()) != ids.size();
    for (int expert = 0; expert < std::ssize(chances); ++expert) {
      of_ids[expert].add(std::ranges::count(ids, expert));
      of_counts[expert].add(counts[expert]);
    }
  }
  CHECK(wrong_totals == 0);
  for (std::size_t expert = 0; expert < chances.size(); ++expert) {
    of_ids[expert].check_binomial(kTokens, chances[expert]);
    of_counts[expert].check_binomial(kTokens, chances[expert]);
  }
}

TEST_CASE("a token's ids are distinct, whatever the weights") {
  for (int seed = 0; seed < 300; ++seed) {
    Random random{seed};
    const int top_k = 1 + random.bits() % 8;
    std::vector<double> weights(top_k + random.bits() % 12);
    for (double& weight : weights) weight = std::exp(seed % 30 * random.normal());
    weights.push_back(0);
    std::vector<std::int32_t> ids(200 * top_k);
    TopKSampler(weights, top_k, random).draw_ids(random, ids);
    int bad_tokens = 0;
    for (auto token = ids.begin(); token != ids.end(); token += top_k) {
      const std::set<std::int32_t> picked(token, token + top_k);
      bad_tokens += picked.size() != top_k || *picked.rbegin() >= std::ssize(weights) - 1;
    }
    CAPTURE(seed);
    CHECK(bad_tokens == 0);
  }
}

TEST_CASE("an expert that is hotter than top-k allows is in every token, once") {
  const TopKSampler sampler(std::vector<double>{1, 100, 3}, 2, Random{0});
  CHECK(sampler.is_capped());
  std::vector<Count> counts(3);
  sampler.draw_counts({0}, 1'000'000, counts);
  CHECK(counts[1] == 1'000'000);
  CHECK(counts[2] == Approx(750'000).epsilon(0.005));
}

}  // namespace tempod
