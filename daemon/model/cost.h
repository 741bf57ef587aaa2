// The terms of the cost model, in microseconds. proto/rules/cost_lines.h has the formula.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "proto/rules/cost_lines.h"

namespace tempod::inline model {

inline constexpr std::int64_t kMaxTileTokens = 1 << 30;

struct RankLoad {
  std::int64_t active = 0;  // slots that get tokens
  std::int64_t tokens = 0;
  std::int64_t tiles = 0;  // the sum over slots of ceil(tokens / tile)

  std::int64_t later_tiles() const { return tiles - active; }
};

// A new term needs a member here and a row in kCostTerms.
struct Cost {
  double a = 0;             // fixed time when memory-bound
  double b = 0;             // per active slot, to read its weights
  double b2 = 0;            // per tile of a slot after its first
  std::int64_t tile = 128;  // tokens in a GEMM tile
  double c = 0;             // fixed time when compute-bound
  double beta = 0;          // compute per token
  double c2 = 0;            // fixed time of the all-to-all
  double gamma = 0;         // all-to-all time per token
  double delta = 0;         // per pick of the whole batch, where all ranks hold it

  // Refuses terms that are negative, not finite or absurdly large.
  void validate() const;
  // For ranks that hold the same tokens, and so have no all-to-all.
  Cost without_traffic() const;
  // Ranks that hold the same tokens have no all-to-all, and only they have delta.
  Cost for_group(bool same_tokens) const;

  std::int64_t tiles_of(std::int64_t tokens) const { return (tokens + tile - 1) / tile; }
  // Of a slot that expects `tokens`, whose last tile is half full on average.
  double mean_later_tiles(double tokens) const { return std::max(tokens / tile - 0.5, 0.0); }

  // What a load adds to the memory line.
  double memory_us(const RankLoad& load) const {
    return memory_added(*this, load.active, load.later_tiles());
  }
  double time(const RankLoad& load) const { return rank_time(*this, memory_us(load), load.tokens); }

  // The steeper slope of the compute and traffic lines.
  double token_slope_us() const { return std::max(beta, gamma); }
  // The most that one more token costs an active slot on any line, averaged over a tile.
  double marginal_token_us() const { return std::max(token_slope_us(), b2 / tile); }

  bool operator==(const Cost&) const = default;
};

// kAll is added to whichever line is the largest; see Cluster::for_batch.
enum class CostLine { kMemory, kCompute, kTraffic, kAll };

struct CostTerm {
  const char* name;       // in JSON, TOML and reports
  double Cost::*time_us;  // null for tile, the one term that is not a time
  CostLine line;
  bool required = false;  // in a file

  bool is_time() const { return time_us != nullptr; }
  double value_in(const Cost& cost) const { return is_time() ? cost.*time_us : cost.tile; }
};

// Validation, files and reports all go by this table.
inline constexpr auto kCostTerms = std::to_array<CostTerm>({
    {"a", &Cost::a, CostLine::kMemory, true},
    {"b", &Cost::b, CostLine::kMemory, true},
    {"b2", &Cost::b2, CostLine::kMemory},
    {"tile", nullptr, CostLine::kMemory},
    {"c", &Cost::c, CostLine::kCompute, true},
    {"beta", &Cost::beta, CostLine::kCompute, true},
    {"c2", &Cost::c2, CostLine::kTraffic},
    {"gamma", &Cost::gamma, CostLine::kTraffic},
    {"delta", &Cost::delta, CostLine::kAll},
});
static_assert(sizeof(Cost) == kCostTerms.size() * sizeof(double), "a term has no row");

// Refuses a time that is negative, not finite or absurdly large. `owner` goes before the name.
void require_time(std::string_view name, double us, std::string_view owner = "");
// Refuses a factor of error that is below 1, or absurdly large.
void require_cost_error(double factor);

// Used when none is given: the TEMPO paper's fit for DeepSeek-V3 in fp8, with a and c assumed.
inline constexpr Cost kDefaultCost{
    .a = 12, .b = 14.78, .b2 = 4.9, .tile = 128, .c = 12, .beta = 0.0945, .c2 = 25, .gamma = 0.1};

}  // namespace tempod::inline model
