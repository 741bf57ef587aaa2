// Runs a plain loop with the widest vector instructions that this processor has. The compiler
// builds each loop twice, so the portable path (SSE2 or NEON) comes from the same source. The two
// round differently, and give tables of the same quality.
#pragma once

namespace tempod::inline solver {

enum class Simd { kPortable, kAvx2 };

template <typename Loop>
[[gnu::flatten]] auto run_portable(const Loop& loop) {
  return loop();
}

#if defined(__x86_64__)

inline Simd best_simd() {
  const bool wide = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  return wide ? Simd::kAvx2 : Simd::kPortable;
}

template <typename Loop>
[[gnu::target("avx2,fma"), gnu::flatten]] auto run_avx2(const Loop& loop) {
  return loop();
}

template <typename Loop>
auto vectorised(Simd simd, const Loop& loop) {
  return simd == Simd::kAvx2 ? run_avx2(loop) : run_portable(loop);
}

#else

inline Simd best_simd() { return Simd::kPortable; }

template <typename Loop>
auto vectorised(Simd /*simd*/, const Loop& loop) {
  return run_portable(loop);
}

#endif

}  // namespace tempod::inline solver
