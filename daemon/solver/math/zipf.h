// Skew as one number: the expert of popularity rank i has the weight i^-skew.
#pragma once

#include <vector>

namespace tempod::inline solver {

// [experts], descending from 1.
std::vector<double> zipf_weights(int experts, double skew);

// [experts], descending: the chance that a token picks each. They add up to top_k, and as a token
// picks an expert at most once, none is above 1.
std::vector<double> zipf_chances(int experts, int top_k, double skew);

// The skew that is as concentrated as `totals`, [layers][experts], are on average: two random picks
// meet at one expert equally often.
double fitted_skew(const std::vector<std::vector<double>>& totals, int top_k);

inline constexpr double kMaxSkew = 3;

}  // namespace tempod::inline solver
