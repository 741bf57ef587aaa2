// Cost profiles: a cost for each batch size, the hardware it holds for, and where it came from.
// docs/profiles.md describes the matching.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/model/cost.h"
#include "proto/rules/hardware.h"

namespace tempod::inline model {

inline constexpr int kMaxSourceBytes = 1000;

enum class Origin { kMeasured, kPaper, kEstimated };

std::string_view name_of(Origin origin);

// How far a profile's cost may be off, as in Cluster::cost_error.
inline constexpr double kOwnCostError = 1.1;  // measured on this hardware, or written by the user
inline constexpr double kBorrowedCostError = 1.5;  // measured elsewhere
inline constexpr double kUnknownCostError = 2;

// For a profile that does not give its own.
constexpr double cost_error_of(Origin origin) {
  if (origin == Origin::kMeasured) return kOwnCostError;
  return origin == Origin::kPaper ? kBorrowedCostError : kUnknownCostError;
}

struct SizedCost {
  int from_tokens_per_rank = 0;  // 0, or a power of two: where a size class starts
  Cost cost = {};

  bool operator==(const SizedCost&) const = default;
};

struct Profile {
  std::string name = {};
  Origin origin = Origin::kEstimated;
  std::string source = {};  // one line: who measured it and on what, or what was assumed
  Hardware hardware = {};
  std::optional<double> fit_error = {};                // mean, relative
  std::vector<SizedCost> costs = {{0, kDefaultCost}};  // ascending; the first starts at 0
  double cost_error = cost_error_of(origin);

  const Cost& cost_for(int size_class) const;
  void validate() const;
  bool operator==(const Profile&) const = default;
};

// Refuses a batch size at which no size class starts, since a class has one cost.
void require_class_start(std::string_view name, int tokens_per_rank);

// kDefaultCost, as a profile.
Profile default_profile();

struct ProfileChoice {
  Profile profile;
  std::string warning;  // empty only for a profile measured on what was reported
};

// The best of `known` for `reported`, earlier entries winning ties; else an estimate from the
// reported shape; else default_profile(). It never refuses, whatever was reported.
ProfileChoice choose_profile(std::span<const Profile> known, const Hardware& reported);

// What a user should know before trusting `profile` for `reported`; ProfileChoice::warning.
std::string warning_for(const Profile& profile, const Hardware& reported);

// A warning that says where the two disagree; empty if they agree in all that both know.
std::string mismatch(const Profile& profile, const Hardware& reported);

}  // namespace tempod::inline model
