#include "daemon/replay/trace_workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "daemon/replay/schedule.h"
#include "daemon/replay/trace.h"
#include "proto/common/error.h"

namespace tempod {
namespace {

static_assert(kWarmUpSteps % kRefreshBatches == 0, "parts must change when tables do");
constexpr std::int64_t kLeastParts = kHistoryBatches / kRefreshBatches + 1;

class TraceWorkload final : public Workload {
 public:
  TraceWorkload(std::shared_ptr<const Trace> trace, const Excerpt& excerpt)
      : Workload(excerpt.batch),
        trace_(std::move(trace)),
        layers_(excerpt.layers),
        batch_tokens_(std::int64_t{ranks()} * tokens_per_rank()),
        part_tokens_(std::clamp<std::int64_t>(trace_->tokens() / kLeastParts, 1,
                                              kRefreshBatches * batch_tokens_)),
        parts_(trace_->tokens() / part_tokens_) {
    define(of_layers(trace_->totals(), excerpt.layers), trace_->top_k(), describe(excerpt.steps));
  }

  void fill(int step, int layer, int rank, std::span<std::int32_t> ids) const override {
    const std::lock_guard lock(mutex_);
    if (loaded_for_ != std::pair(step, rank)) {
      loaded_for_.reset();
      loaded_.clear();
      for (std::int64_t done = 0; done < tokens_per_rank();) {
        const TokenRange run = run_of(step, first_token(rank) + done, tokens_per_rank() - done);
        trace_->append_ids(run, loaded_);
        done += run.end - run.begin;
      }
      loaded_for_ = {step, rank};
    }
    const int width = top_k();
    const std::int32_t* row = &loaded_[layers_[layer] * width];
    const std::size_t stride = trace_->layers() * width;
    for (std::size_t token = 0; token < tokens_per_rank(); ++token) {
      std::copy_n(row + token * stride, width, &ids[token * width]);
    }
  }

  void count(int step, int first_rank, int ranks, std::span<Count> counts) const override {
    std::vector<Count> all(trace_->layers() * experts());
    const std::int64_t tokens = std::int64_t{ranks} * tokens_per_rank();
    const std::int64_t laps = tokens / part_tokens_;
    if (laps > 0) trace_->add_counts(part_of(step), static_cast<Count>(laps), all);
    for (std::int64_t done = laps * part_tokens_; done < tokens;) {
      const TokenRange run = run_of(step, first_token(first_rank) + done, tokens - done);
      trace_->add_counts(run, 1, all);
      done += run.end - run.begin;
    }
    for (int layer = 0; layer < layers(); ++layer) {
      std::copy_n(&all[layers_[layer] * experts()], experts(), &counts[layer * experts()]);
    }
  }

 private:
  std::int64_t first_token(int rank) const { return std::int64_t{rank} * tokens_per_rank(); }

  TokenRange part_of(int step) const {
    const std::int64_t begin = step / kRefreshBatches % parts_ * part_tokens_;
    return {begin, begin + part_tokens_};
  }

  // Where a step's tokens from `first` on lie in the trace: `tokens` of them, or up to the end of
  // the part.
  TokenRange run_of(int step, std::int64_t first, std::int64_t tokens) const {
    const TokenRange part = part_of(step);
    const std::int64_t begin =
        part.begin + (step % kRefreshBatches * batch_tokens_ + first) % part_tokens_;
    return {begin, std::min(begin + tokens, part.end)};
  }

  std::string describe(int steps) const {
    std::string text = fmt::format("real trace of {} tokens, in reading order", trace_->tokens());
    text += dense_layers_note(trace_->dense());
    if (trace_->has_repeats()) text += "; an id that a token repeats counts once";
    const std::int64_t played = steps * batch_tokens_;
    const bool laps_a_part = std::min(steps, kRefreshBatches) * batch_tokens_ > part_tokens_;
    if (played <= parts_ * part_tokens_ && !laps_a_part) return text + "; no token is reused";
    return text + fmt::format("; too short for the {} played, so tokens are reused{}, {}", played,
                              batch_tokens_ > part_tokens_ ? " even within a batch" : "",
                              parts_ < kLeastParts
                                  ? "and tables are judged on tokens they learned from"
                                  : "but none is in the history of the table it meets");
  }

  std::shared_ptr<const Trace> trace_;
  std::vector<int> layers_;  // [layers]: which of the trace's
  std::int64_t batch_tokens_;
  std::int64_t part_tokens_;
  std::int64_t parts_;

  // A file keeps a token's layers together, so fill() reads all layers of a step and rank at once.
  mutable std::mutex mutex_;
  mutable std::optional<std::pair<int, int>> loaded_for_;
  mutable std::vector<std::int32_t> loaded_;  // [tokens_per_rank][the trace's layers][top_k]
};

}  // namespace

Routing trace_routing(const std::string& path, std::optional<int> experts) {
  const auto trace = std::make_shared<const Trace>(path, experts);
  return {.totals = trace->totals(),
          .dense = trace->dense(),
          .top_k = trace->top_k(),
          .play = [trace](const Excerpt& excerpt) {
            return std::make_unique<TraceWorkload>(trace, excerpt);
          }};
}

}  // namespace tempod
