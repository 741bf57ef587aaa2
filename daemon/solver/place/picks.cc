#include "daemon/solver/place/picks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/solver/place/drift.h"

namespace tempod::inline solver {
namespace {

// Past these, chance matters too little to be worth drawing every token or run.
constexpr int kMostSingleTokens = 512;
constexpr std::int64_t kMostRunTokens = 1 << 17;

std::vector<double> chances_in(int experts, int top_k, std::span<const std::int16_t> ids) {
  std::vector<double> chances(experts);
  const double share = 1.0 * top_k / ids.size();
  for (const int id : ids) {
    if (id >= 0) chances[id] += share;
  }
  return chances;
}

// Padding lowers the picks of a token. Every weight is above 0, so the sampler has enough experts.
TopKSampler sampler_of(std::span<const double> chances) {
  constexpr double kTraceOfDrift = 1e-3;
  const auto picks = std::lround(std::reduce(chances.begin(), chances.end()));
  return {expected_fractions(chances, kTraceOfDrift), std::max<int>(picks, 1), Random{0}};
}

std::vector<double> scaled(std::vector<double> values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

}  // namespace

Picks::Picks(int experts, int top_k, std::vector<std::int16_t> ids)
    : top_k_(top_k),
      ids_(std::move(ids)),
      chances_(chances_in(experts, top_k, ids_)),
      piece_counts_(static_cast<std::size_t>(tokens() / kPieceTokens) * experts),
      sampler_(sampler_of(chances_)) {
  for (int token = 0; token < pieces() * kPieceTokens; ++token) {
    for (const int id : of_token(token)) {
      if (id >= 0) ++piece_counts_[token / kPieceTokens * experts + id];
    }
  }
}

Picks::Picks(std::span<const double> load, int top_k)
    : top_k_(top_k),
      chances_(scaled(expected_fractions(load, 0), top_k)),
      sampler_(sampler_of(chances_)) {}

std::vector<float> Picks::covariance() const {
  if (ids_.empty()) return {};
  const std::size_t width = experts();
  std::vector<float> covariance(width * width);
  for (int token = 0; token < tokens(); ++token) {
    for (const int first : of_token(token)) {
      for (const int second : of_token(token)) {
        if (first >= 0 && second >= 0) ++covariance[first * width + second];
      }
    }
  }
  const double share = 1.0 / tokens();
  for (std::size_t first = 0; first < width; ++first) {
    float* const row = &covariance[first * width];
    for (std::size_t second = 0; second < width; ++second) {
      row[second] = row[second] * share - chances_[first] * chances_[second];
    }
  }
  return covariance;
}

void Picks::draw(const PlaceGoal& goal, const BatchSize& size, Random& random,
                 std::span<Count> counts) const {
  const std::int64_t wanted = goal.tokens(size);
  if (size.tokens_per_rank >= kLeastPrefillTokens && pieces() > 0) {
    return draw_runs(wanted, random, counts);
  }
  if (ids_.empty() || wanted > kMostSingleTokens) {
    return sampler_.draw_counts({static_cast<std::int64_t>(random.bits())}, wanted, counts);
  }
  std::ranges::fill(counts, 0);
  for (int drawn = 0; drawn < wanted; ++drawn) {
    for (const int id : of_token(random.below(tokens()))) {
      if (id >= 0) ++counts[id];
    }
  }
}

void Picks::draw_runs(std::int64_t tokens, Random& random, std::span<Count> counts) const {
  constexpr int kRunPieces = kPrefillRunTokens / kPieceTokens;
  const int drawn = std::min(tokens, kMostRunTokens) / kPieceTokens;
  std::vector<int> times(pieces());
  for (int at = 0, piece = 0; at < drawn; ++at) {
    piece = at % kRunPieces == 0 ? random.below(pieces()) : (piece + 1) % pieces();
    ++times[piece];
  }
  std::ranges::fill(counts, 0);
  const int width = experts();
  for (int piece = 0; piece < pieces(); ++piece) {
    if (times[piece] == 0) continue;
    const std::uint8_t* const row = &piece_counts_[piece * width];
    const Count factor = times[piece];
#pragma omp simd
    for (int expert = 0; expert < width; ++expert) counts[expert] += factor * row[expert];
  }
  const double scale = 1.0 * tokens / (drawn * kPieceTokens);
  for (Count& count : counts) count = std::llround(scale * count);
}

TokenIds joined(std::span<const TokenIds> parts, const TokenIds* left_out) {
  TokenIds all;
  for (const TokenIds& part : parts) {
    if (&part == left_out) continue;
    all.prompts.insert(all.prompts.end(), part.prompts.begin(), part.prompts.end());
    all.decoded.insert(all.decoded.end(), part.decoded.begin(), part.decoded.end());
  }
  return all;
}

LayerPicks::LayerPicks(int experts, int top_k, TokenIds ids) {
  for (auto* kind : {&ids.prompts, &ids.decoded}) {
    if (!kind->empty()) kinds_.emplace_back(experts, top_k, std::move(*kind));
  }
}

LayerPicks picks_of(std::span<const double> load, int top_k, const TokenIds* trace) {
  if (trace == nullptr) return {load, top_k};
  return {static_cast<int>(load.size()), top_k, *trace};
}

}  // namespace tempod::inline solver
