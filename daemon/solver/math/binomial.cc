#include "daemon/solver/math/binomial.h"

#include <utility>

namespace tempod::inline solver {
namespace {

constexpr int kRowBits = 7;

std::uint64_t hash_of(std::uint64_t key) {
  key = (key ^ key >> 31) * 0x9e3779b97f4a7c15;
  return (key ^ key >> 29) * 0xd6e8feb86659fd93;
}

// Tukey's lambda approximation: within 0.02 up to three deviations.
float normal_quantile(float p) {
  return 4.91F * (fast_exp2(0.14F * fast_log2(p)) - fast_exp2(0.14F * fast_log2(1 - p)));
}

auto make_quantile_rows() {
  std::array<StratifiedQuantiles, 1 << kRowBits> rows;
  std::uint64_t counter = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    StratifiedQuantiles& row = rows[index];
    for (int stratum = 0; stratum < kDraws; ++stratum) {
      // Over all rows, each stratum is covered evenly.
      const float within = ((index * (2 * stratum + 37) + 53 * stratum) % rows.size() + 0.5F);
      row.uniform[stratum] = (stratum + within / rows.size()) / kDraws;
      std::swap(row.uniform[stratum], row.uniform[(hash_of(++counter) >> 32) % (stratum + 1)]);
    }
    for (int i = 0; i < kDraws; ++i) row.normal[i] = normal_quantile(row.uniform[i]);
  }
  return rows;
}

}  // namespace

const StratifiedQuantiles& quantiles_for(std::uint64_t key) {
  static const auto rows = make_quantile_rows();
  return rows[hash_of(key) >> (64 - kRowBits)];
}

}  // namespace tempod::inline solver
