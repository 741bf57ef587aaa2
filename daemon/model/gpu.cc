#include "daemon/model/gpu.h"

#include <algorithm>
#include <array>

#include "daemon/model/name_matching.h"

namespace tempod::inline model {
namespace {

// The first match wins, so variants come before the plain name, which is the SXM board.
constexpr auto kGpus = std::to_array<Gpu>({
    {"A100 40GB", {1.555, 312, 0, 0}},
    {"A100", {2.039, 312, 0, 0}},
    {"A800", {2.039, 312, 0, 0}},
    {"L40S", {0.864, 362, 733, 0}},
    {"H100 PCIe", {2.0, 756, 1513, 0}},
    {"H100 NVL", {3.9, 835, 1671, 0}},
    {"H100", {3.35, 989, 1979, 0}},
    {"H800 PCIe", {2.0, 756, 1513, 0}},
    {"H800", {3.35, 989, 1979, 0}},
    {"H200 NVL", {4.8, 835, 1671, 0}},
    {"H200", {4.8, 989, 1979, 0}},
    {"H20", {4.0, 148, 296, 0}},
    {"B200", {8.0, 2250, 4500, 9000}},
    {"GB200", {8.0, 2500, 5000, 10000}},
    {"MI300X", {5.3, 1307, 2615, 0}},
});

}  // namespace

double GpuSpeed::teraflops(int bits) const {
  if (bits == 4 && teraflops_4 > 0) return teraflops_4;
  if (bits == 8 && teraflops_8 > 0) return teraflops_8;
  return bits == 32 ? teraflops_16 / 2 : teraflops_16;
}

const Gpu* find_gpu(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const auto named = [&](const std::string& word) { return std::ranges::count(words, word) > 0; };
  for (const Gpu& gpu : kGpus) {
    if (std::ranges::all_of(words_of(gpu.name), named)) return &gpu;
  }
  return nullptr;
}

}  // namespace tempod::inline model
