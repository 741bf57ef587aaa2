#include "client/reduction.h"

#include <algorithm>
#include <utility>

namespace tempod::inline client {
namespace {

// About 0.2 ms of a 200 Gb/s link, once in each exchange.
constexpr int kBufferChunks = (4 << 20) / sizeof(Chunk);
constexpr int kMostRows = StepRing::kRows / 2;

}  // namespace

Reduction::Reduction(Backend& backend, const GroupShape& shape,
                     const ExchangeConfig& exchange_config, int rank, StepRing& steps)
    : backend_(backend),
      exchange_config_(exchange_config),
      steps_(steps),
      sends_counts_(rank % shape.ranks_per_source == 0),
      node_(rank / shape.ranks_per_node),
      row_chunks_(shape.nodes() * steps.part_chunks()),
      row_steps_(exchange_config.reduces
                     ? std::clamp(kBufferChunks / row_chunks_, 1,
                                  std::min(exchange_config.exchange_every, kMostRows))
                     : 0),
      count_chunks_(static_cast<int>(row_steps_.size()) * row_chunks_),
      chunks_(count_chunks_ + (shape.same_step ? 1 : 0)),
      rows_(backend.allocate_device(chunks_)) {}

void Reduction::end_step(const OpenStep& step, const Chunk* counts, void* stream) {
  const int every = exchange_config_.exchange_every;
  const int row = static_cast<int>(step.step % every + row_steps_.size()) - every;
  if (row < 0 || !sends_counts_) return;
  Chunk* own = rows_ + row * row_chunks_ + node_ * steps_.part_chunks();
  backend_.run(CopyJob{own, counts, steps_.part_chunks()}, stream);
  row_steps_[row] = step;
}

void Reduction::exchange(void* stream) {
  const tempod_collectives& engine = exchange_config_.collectives;
  check_collective(engine.reduce(engine.context, reinterpret_cast<std::int32_t*>(rows_),
                                 chunks_ * sizeof(Chunk) / sizeof(std::int32_t), stream),
                   "reduce");
  for (int row = 0; row < std::ssize(row_steps_); ++row) {
    const auto step = std::exchange(row_steps_[row], std::nullopt);
    if (step && steps_.parts() > 0) {
      steps_.push(step->step, step->group_tokens, rows_ + row * row_chunks_, stream);
    }
  }
  if (count_chunks_ > 0) backend_.run(CopyJob{rows_, nullptr, count_chunks_}, stream);
}

}  // namespace tempod::inline client
