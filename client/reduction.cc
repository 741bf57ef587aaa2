#include "client/reduction.h"

#include <algorithm>
#include <utility>

namespace tempod::inline client {
namespace {

// About 0.2 ms of a 200 Gb/s link, once in each exchange.
constexpr int kBufferChunks = (4 << 20) / sizeof(Chunk);
constexpr int kMostRows = StepRing::kRows / 2;

}  // namespace

Reduction::Reduction(Backend& backend, const GroupShape& shape, const Sharing& sharing, int rank,
                     StepRing& steps)
    : backend_(backend),
      sharing_(sharing),
      steps_(steps),
      counts_(rank % shape.ranks_per_source == 0),
      node_(rank / shape.ranks_per_node),
      row_chunks_(shape.nodes() * steps.part_chunks()),
      held_(sharing.reduces ? std::clamp(kBufferChunks / row_chunks_, 1,
                                         std::min(sharing.exchange_every, kMostRows))
                            : 0),
      count_chunks_(static_cast<int>(held_.size()) * row_chunks_),
      chunks_(count_chunks_ + (shape.same_step ? 1 : 0)),
      rows_(backend.allocate_device(chunks_)) {}

void Reduction::end_step(const OpenStep& step, const Chunk* counts, void* stream) {
  const int every = sharing_.exchange_every;
  const int row = static_cast<int>(step.step % every + held_.size()) - every;
  if (row < 0 || !counts_) return;
  Chunk* own = rows_ + row * row_chunks_ + node_ * steps_.part_chunks();
  backend_.run(CopyJob{own, counts, steps_.part_chunks()}, stream);
  held_[row] = step;
}

void Reduction::exchange(void* stream) {
  const tempod_collectives& engine = sharing_.collectives;
  check_collective(engine.reduce(engine.context, reinterpret_cast<std::int32_t*>(rows_),
                                 chunks_ * sizeof(Chunk) / sizeof(std::int32_t), stream),
                   "reduce");
  for (int row = 0; row < std::ssize(held_); ++row) {
    const auto held = std::exchange(held_[row], std::nullopt);
    if (held && steps_.parts() > 0) {
      steps_.push(held->step, held->group_tokens, rows_ + row * row_chunks_, stream);
    }
  }
  if (count_chunks_ > 0) backend_.run(CopyJob{rows_, nullptr, count_chunks_}, stream);
}

}  // namespace tempod::inline client
