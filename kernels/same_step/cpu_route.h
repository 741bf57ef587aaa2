// The same-step kernel's CPU twin, which gives the same bits.
#pragma once

#include "kernels/backend.h"
#include "kernels/same_step/search.h"

namespace tempod::inline kernels {

// With `vectors`, it uses AVX2 if the processor has it.
void route_same_step_on_cpu(const RouteCall& call, const SameStepCall& step, bool vectors = true);

// Numbers a split expert's tokens as the kernel does, when it is shown them in order. A token that
// repeats an id gets one slot for both.
class SplitPicker {
 public:
  // Its state reuses `token_bits`, which only the GPU kernel needs, and which must start as zeros.
  SplitPicker(const BatchSearch& search, const SearchMemory& memory)
      : search_(search), places_(memory.token_bits) {}

  int slot_for(std::uint32_t target, std::uint32_t token) const {
    std::uint32_t* const place = places_ + (target - kSplitTarget) / 2 * 3;
    std::uint32_t &seen = place[0], &last_token = place[1], &ordinal = place[2];
    const bool same_segment = seen > 0 && token / kSegmentTokens == last_token / kSegmentTokens;
    ordinal = same_segment ? ordinal + (token != last_token) : seen;
    last_token = token;
    ++seen;
    return search_.slot_of_split(target, ordinal);
  }

 private:
  const BatchSearch& search_;
  std::uint32_t* places_;
};

// The twin's two passes over the first tokens. They return how many they took, as route_with_avx2.
// The first adds to `counts`, if given, and to a checksum without weights.
int count_with_avx2(const RouteCall& call, std::uint32_t* counts, std::uint32_t& checksum);
int follow_plan_with_avx2(const RouteCall& call, const std::uint32_t* targets,
                          const SplitPicker& picker);

}  // namespace tempod::inline kernels
