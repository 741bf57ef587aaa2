// Keeps a target working between runs of the fuzzer: its seeds must be accepted, and seeded damage
// to them must break none of its checks.
#include <random>

#include "tests/fuzz/target.h"

int main() {
  constexpr int kCopies = 200;
  std::mt19937 random(1);
  int refused = 0;
  for (const std::string& seed : tempod::fuzz::seeds()) {
    tempod::fuzz::unrefused([&] { tempod::fuzz::check(seed); });
    for (int copy = 0; copy < kCopies; ++copy) {
      std::string damaged = seed;
      const std::size_t at = random() % seed.size();
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << random() % 8);
      if (copy % 8 == 0) damaged.resize(at);
      if (!tempod::fuzz::accepts(damaged)) ++refused;
    }
  }
  EXPECT(refused > 0);
}
