#pragma once

#include <array>
#include <span>
#include <string_view>

#include "proto/rules/baseline.h"

namespace tempod::inline model {

enum class Policy { kUniform, kStatic, kNearest, kTokenLp, kMetro, kTempoFast, kTempo, kSameStep };

inline constexpr std::array kPolicies{Policy::kUniform, Policy::kStatic,  Policy::kNearest,
                                      Policy::kTokenLp, Policy::kMetro,   Policy::kTempoFast,
                                      Policy::kTempo,   Policy::kSameStep};
// All but same-step, which needs ranks that hold the same tokens.
inline constexpr auto kTablePolicies = std::span(kPolicies).first<kPolicies.size() - 1>();

std::string_view name_of(Policy policy);
// Refuses an unknown name, and lists the known ones.
Policy parse_policy(std::string_view name);

constexpr Policy policy_of(Baseline baseline) {
  return baseline == Baseline::kNearest ? Policy::kNearest : Policy::kUniform;
}

}  // namespace tempod::inline model
