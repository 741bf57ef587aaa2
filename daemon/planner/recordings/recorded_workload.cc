#include "daemon/planner/recordings/recorded_workload.h"

#include <algorithm>
#include <mutex>

#include "daemon/formats/recording/recording_file.h"

namespace tempod::inline planner {
namespace {

class RecordedWorkload final : public Workload {
 public:
  RecordedWorkload(RecordedExcerpt excerpt, BatchShape batch, std::unique_ptr<Workload> sampled)
      : Workload(batch),
        excerpt_(std::move(excerpt)),
        sampled_(std::move(sampled)),
        reader_(excerpt_.path) {
    std::vector<std::vector<double>> totals(sampled_->layers());
    for (int layer = 0; layer < sampled_->layers(); ++layer) {
      totals[layer].assign(sampled_->totals(layer).begin(), sampled_->totals(layer).end());
    }
    define(std::move(totals), sampled_->top_k(), excerpt_.description);
  }

  void fill(int step, int layer, int rank, std::span<std::int32_t> ids) const override {
    sampled_->fill(step, layer, rank, ids);
  }

  // A node's picks are dealt out to its ranks in turn, from a start that differs by expert.
  void count(int step, int first_rank, int ranks, std::span<Count> counts) const override {
    const GroupShape& shape = excerpt_.shape;
    const RecordedBatch& batch = excerpt_.batches[step % excerpt_.batches.size()];
    const auto entry = entry_at(batch.offset);
    std::ranges::fill(counts, 0);
    if (has_same_tokens()) ranks = shape.ranks;  // the one source has every node's picks
    for (int rank = first_rank; rank < first_rank + ranks;) {
      const int node = rank / shape.ranks_per_node;
      const int node_start = node * shape.ranks_per_node;
      const std::uint64_t size = std::min(shape.ranks_per_node, shape.ranks - node_start);
      const std::uint64_t from = rank - node_start;
      const std::uint64_t to = std::min<std::uint64_t>(first_rank + ranks - node_start, size);
      Count* sum = counts.data();
      for (const int layer : excerpt_.layers) {
        const int pass = batch.micro_batch * shape.layers + layer;
        const Count* picks = &entry->step().counts()[(pass * shape.nodes() + node) * shape.experts];
        for (int expert = 0; expert < shape.experts; ++expert) {
          const std::uint64_t turn = (expert + step) % size;
          *sum++ += (picks[expert] * to + turn) / size - (picks[expert] * from + turn) / size;
        }
      }
      rank = node_start + static_cast<int>(to);
    }
  }

 private:
  std::shared_ptr<const v1::Recorded> entry_at(std::int64_t offset) const {
    const std::lock_guard lock(mutex_);
    if (offset != latest_offset_) {
      reader_.seek(offset);
      auto entry = reader_.next();
      if (!entry ||
          entry->step().counts_size() != excerpt_.shape.step_counts() * excerpt_.shape.nodes()) {
        refuse(excerpt_.path, " has changed since it was opened");
      }
      latest_ = std::make_shared<v1::Recorded>(*std::move(entry));
      latest_offset_ = offset;
    }
    return latest_;
  }

  const RecordedExcerpt excerpt_;
  const std::unique_ptr<Workload> sampled_;
  mutable std::mutex mutex_;
  mutable RecordingReader reader_;
  mutable std::int64_t latest_offset_ = -1;
  mutable std::shared_ptr<const v1::Recorded> latest_;
};

}  // namespace

std::unique_ptr<Workload> recorded_workload(RecordedExcerpt excerpt, BatchShape batch,
                                            std::unique_ptr<Workload> sampled) {
  return std::make_unique<RecordedWorkload>(std::move(excerpt), batch, std::move(sampled));
}

}  // namespace tempod::inline planner
