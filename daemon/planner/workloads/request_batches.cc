#include "daemon/planner/workloads/request_batches.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "daemon/model/batch_kind.h"
#include "daemon/solver/math/random.h"

namespace tempod::inline planner {
namespace {

constexpr int kRequestStream = -4;
constexpr int kTokenStream = -5;

std::vector<TokenRange> parts_of(std::span<const TraceRequest> requests, bool held_out,
                                 bool prompts) {
  std::vector<TokenRange> parts;
  for (const TraceRequest& request : requests) {
    const TokenRange part = prompts ? request.prompt : request.decoded;
    if (request.is_held_out == held_out && part.begin < part.end) parts.push_back(part);
  }
  return parts;
}

}  // namespace

RequestBatches::RequestBatches(std::span<const TraceRequest> requests, bool held_out,
                               int tokens_per_rank)
    : tokens_per_rank_(tokens_per_rank),
      is_prefill_(tokens_per_rank >= kLeastPrefillTokens),
      plays_prompts_(is_prefill_),
      parts_(parts_of(requests, held_out, plays_prompts_)) {
  if (parts_.empty()) {
    plays_prompts_ = !plays_prompts_;
    parts_ = parts_of(requests, held_out, plays_prompts_);
  }
  std::int64_t tokens = 0;
  for (const TokenRange& part : parts_) ends_.push_back(tokens += part.end - part.begin);
  for (int stride = 1; stride <= std::ssize(parts_); ++stride) {
    if (std::gcd(stride, std::ssize(parts_)) == 1) strides_.push_back(stride);
  }
}

TokenRange RequestBatches::run_of(int step, std::int64_t first, std::int64_t tokens) const {
  return is_prefill_ ? prefill_run(step, first, tokens) : decode_token(step, first);
}

TokenRange RequestBatches::decode_token(int step, std::int64_t position) const {
  Random random{kRequestStream, step};
  const int start = random.below(parts_.size());
  const int stride = strides_[random.below(strides_.size())];
  const TokenRange& part = parts_[(start + position * stride) % requests()];
  const std::int64_t token =
      part.begin + Random{kTokenStream, step, position}.below(part.end - part.begin);
  return {token, token + 1};
}

// Each rank starts anywhere, as a chunk does, and goes on into the next prompts.
TokenRange RequestBatches::prefill_run(int step, std::int64_t first, std::int64_t tokens) const {
  const std::int64_t done = first % tokens_per_rank_;
  const std::int64_t start =
      Random{kRequestStream, step, first / tokens_per_rank_}.bits() % ends_.back();
  const std::int64_t position = (start + done) % ends_.back();
  const auto part = std::ranges::upper_bound(ends_, position) - ends_.begin();
  const std::int64_t left = ends_[part] - position;
  const std::int64_t begin = parts_[part].end - left;
  return {begin, begin + std::min({tokens, left, tokens_per_rank_ - done})};
}

std::string RequestBatches::describe(std::int64_t batch_tokens) const {
  std::string text = is_prefill_ ? "in runs, as in prefill" : "one from each request, as in decode";
  if (plays_prompts_ != is_prefill_) {
    text += plays_prompts_ ? ", but of prompts, since no token was decoded"
                           : ", but of decoded tokens, since no prompt has ids";
  }
  if (!is_prefill_ && batch_tokens > requests()) {
    text += fmt::format("; too few requests for {} tokens, so each gives several", batch_tokens);
  }
  return text;
}

}  // namespace tempod::inline planner
