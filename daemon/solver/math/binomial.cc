#include "daemon/solver/math/binomial.h"

#include <utility>

namespace tempod::inline solver {
namespace {

constexpr int kLuckBits = 7;

std::uint64_t scrambled(std::uint64_t key) {
  key = (key ^ key >> 31) * 0x9e3779b97f4a7c15;
  return (key ^ key >> 29) * 0xd6e8feb86659fd93;
}

// Tukey's lambda approximation: within 0.02 up to three deviations.
float normal_quantile(float p) {
  return 4.91F * (fast_exp2(0.14F * fast_log2(p)) - fast_exp2(0.14F * fast_log2(1 - p)));
}

auto make_luck() {
  std::array<Luck, 1 << kLuckBits> rows;
  std::uint64_t counter = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    Luck& row = rows[index];
    for (int stratum = 0; stratum < kDraws; ++stratum) {
      // Over all rows, each stratum is covered evenly.
      const float within = ((index * (2 * stratum + 37) + 53 * stratum) % rows.size() + 0.5F);
      row.uniform[stratum] = (stratum + within / rows.size()) / kDraws;
      std::swap(row.uniform[stratum], row.uniform[(scrambled(++counter) >> 32) % (stratum + 1)]);
    }
    for (int i = 0; i < kDraws; ++i) row.normal[i] = normal_quantile(row.uniform[i]);
  }
  return rows;
}

}  // namespace

const Luck& luck_of(std::uint64_t key) {
  static const auto rows = make_luck();
  return rows[scrambled(key) >> (64 - kLuckBits)];
}

}  // namespace tempod::inline solver
