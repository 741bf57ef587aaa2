// What is known of one layer's routing: each token's experts, or only their totals.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/model/batch_kind.h"
#include "daemon/solver/math/top_k_sampler.h"
#include "daemon/solver/place/goal.h"

namespace tempod::inline solver {

class Picks {
 public:
  // `ids` is [tokens][top_k], in reading order, with at least one token. Padding is negative.
  Picks(int experts, int top_k, std::vector<std::int16_t> ids);
  // `load` is [experts], in any unit.
  Picks(std::span<const double> load, int top_k);

  int experts() const { return static_cast<int>(chances_.size()); }
  // [experts]: that a token picks each.
  std::span<const double> chances() const { return chances_; }
  // [experts][experts]: the covariance of a token's picks. Empty for totals.
  std::vector<float> covariance() const;

  // Draws one of the goal's batches into `counts`, which is [experts].
  void draw(const PlaceGoal& goal, const BatchSize& size, Random& random,
            std::span<Count> counts) const;

 private:
  // Neighbouring tokens are counted together in pieces of this many.
  static constexpr int kPieceTokens = 64;

  int tokens() const { return static_cast<int>(ids_.size()) / top_k_; }
  int pieces() const { return static_cast<int>(piece_counts_.size()) / experts(); }
  std::span<const std::int16_t> of_token(int token) const {
    return std::span(ids_).subspan(token * top_k_, top_k_);
  }
  void draw_runs(std::int64_t tokens, Random& random, std::span<Count> counts) const;

  int top_k_;
  std::vector<std::int16_t> ids_;
  std::vector<double> chances_;
  std::vector<std::uint8_t> piece_counts_;  // [whole pieces][experts]
  TopKSampler sampler_;
};

// One layer of a trace. Each is [tokens][top_k], as for Picks, and one of them may be empty.
struct TokenIds {
  std::vector<std::int16_t> prompts = {};
  std::vector<std::int16_t> decoded = {};
};

// All of `parts`, but for `left_out`.
TokenIds joined(std::span<const TokenIds> parts, const TokenIds* left_out = nullptr);

// Prompts are routed unlike decoded tokens. Where only one kind is known, it stands for both.
class LayerPicks {
 public:
  LayerPicks(int experts, int top_k, TokenIds ids);
  LayerPicks(std::span<const double> load, int top_k) : kinds_{Picks(load, top_k)} {}

  std::span<const Picks> kinds() const { return kinds_; }
  const Picks& at(const BatchSize& size) const {
    return size.tokens_per_rank >= kLeastPrefillTokens ? kinds_.front() : kinds_.back();
  }

 private:
  std::vector<Picks> kinds_;
};

// Of the trace, or of `load` if that is null.
LayerPicks picks_of(std::span<const double> load, int top_k, const TokenIds* trace);

}  // namespace tempod::inline solver
