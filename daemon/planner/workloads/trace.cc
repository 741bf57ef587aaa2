#include "daemon/planner/workloads/trace.h"

#include <algorithm>
#include <utility>

#include "proto/base/error.h"

namespace tempod::inline planner {
namespace {

constexpr std::int64_t kIdsInOneRead = 1 << 18;
constexpr std::int64_t kCheckpointCounts = 1 << 22;  // 16 MiB
constexpr std::int64_t kLeastStride = 64;

}  // namespace

// Calls visit(layer, ids) with each token's top_k ids for each layer, in the file's order.
template <typename Visit>
void Trace::for_each_row(TokenRange range, Visit visit) const {
  const int top_k = file_.top_k();
  const int width = file_.layers() * top_k;
  std::vector<std::int32_t> ids;
  for (std::int64_t first = range.begin; first < range.end; first += kIdsInOneRead / width) {
    ids.resize(std::min(range.end - first, kIdsInOneRead / width) * width);
    file_.read(first, ids);
    for (std::int32_t& id : ids) id = id < experts_ ? id : kPaddingId;
    for (std::size_t token_start = 0; token_start < ids.size(); token_start += width) {
      for (int layer = 0; layer < layers(); ++layer) {
        const auto row = std::span(ids).subspan(token_start + file_layers_[layer] * top_k, top_k);
        for (auto id = row.begin(); has_repeats_ && id != row.end(); ++id) {
          if (std::find(row.begin(), id, *id) != id) *id = kPaddingId;
        }
        visit(layer, row);
      }
    }
  }
}

Trace::Trace(JoinedExperts file, std::optional<int> experts, std::vector<TraceRequest> requests)
    : file_(std::move(file)), requests_(std::move(requests)) {
  scan(experts);
  make_checkpoints();
}

std::vector<bool> Trace::dense() const {
  std::vector<bool> mask(file_.layers(), true);
  for (const int layer : file_layers_) mask[layer] = false;
  return mask;
}

// Finds the number of experts and the layers that route.
void Trace::scan(std::optional<int> experts) {
  const int top_k = file_.top_k();
  const std::int64_t piece = kIdsInOneRead / (file_.layers() * top_k);
  const int limit = experts.value_or(kMaxExperts);
  std::vector<int> largest_id(file_.layers(), kPaddingId);
  std::vector<int> repeats(file_.layers());
  std::vector<std::int64_t> last_row_of(limit, -1);
  std::vector<std::int32_t> ids;
  for (std::int64_t first = 0, row = 0; first < tokens(); first += piece) {
    ids.resize(std::min(tokens() - first, piece) * file_.layers() * top_k);
    file_.read(first, ids);
    largest_id_ = std::max(largest_id_, std::ranges::max(ids));
    for (std::size_t at = 0, layer = 0; at < ids.size(); at += top_k, ++row) {
      int largest = largest_id[layer];
      for (const std::int32_t id : std::span(ids).subspan(at, top_k)) {
        if (id >= limit && !experts) {
          refuse("token ", row / file_.layers(), ", layer ", layer, " has the id ", id,
                 ", past the limit of ", limit, " experts; if that is padding, give --experts");
        }
        if (id == kPaddingId || id >= limit) continue;
        largest = std::max(largest, id);
        if (std::exchange(last_row_of[id], row) == row) repeats[layer] = 1;
      }
      largest_id[layer] = largest;
      if (++layer == file_.layers()) layer = 0;
    }
  }
  // Recorders leave a dense layer's rows at 0 or at -1.
  for (int layer = 0; layer < file_.layers(); ++layer) {
    if (largest_id[layer] <= 0) continue;
    file_layers_.push_back(layer);
    has_repeats_ |= repeats[layer] != 0;
  }
  if (file_layers_.empty()) refuse("it holds only zeros or padding; record again while serving");
  experts_ = experts.value_or(std::ranges::max(largest_id) + 1);
}

void Trace::make_checkpoints() {
  const std::int64_t most = std::max<std::int64_t>(kCheckpointCounts / (layers() * experts_), 1);
  stride_ = std::max(tokens() / most + 1, kLeastStride);
  totals_.assign(layers(), std::vector<double>(experts_));
  std::vector<Count> counts(layers() * experts_);
  for (std::int64_t first = 0; first < tokens(); first += stride_) {
    checkpoints_.push_back(counts);
    add_token_by_token({first, std::min(first + stride_, tokens())}, 1, counts);
    for (std::size_t at = 0; at < counts.size(); ++at) {
      totals_[at / experts_][at % experts_] += counts[at] - checkpoints_.back()[at];
    }
  }
}

std::vector<std::vector<double>> Trace::totals_without(std::span<const TokenRange> ranges) const {
  std::vector<Count> counts(layers() * experts_);
  for (const TokenRange& range : ranges) add_counts(range, 1, counts);
  std::vector<std::vector<double>> totals = totals_;
  const Count* count = counts.data();
  for (std::vector<double>& layer : totals) {
    for (double& total : layer) total -= *count++;
  }
  return totals;
}

void Trace::append_ids(TokenRange range, std::vector<std::int32_t>& ids) const {
  std::size_t end = ids.size();
  ids.resize(end + (range.end - range.begin) * layers() * top_k());
  for_each_row(range, [&](int /*layer*/, std::span<const std::int32_t> row) {
    for (const std::int32_t id : row) ids[end++] = id;
  });
}

void Trace::add_counts(TokenRange range, Count times, std::span<Count> counts) const {
  if (range.end - range.begin <= stride_) return add_token_by_token(range, times, counts);
  add_counts_before(range.end, times, counts);
  add_counts_before(range.begin, -times, counts);
}

void Trace::add_token_by_token(TokenRange range, Count times, std::span<Count> counts) const {
  for_each_row(range, [&](int layer, std::span<const std::int32_t> row) {
    Count* const of_layer = &counts[layer * experts_];
    for (const std::int32_t id : row) {
      if (id != kPaddingId) of_layer[id] += times;
    }
  });
}

// Starts from the nearest checkpoint. Unsigned arithmetic wraps, so -times subtracts.
void Trace::add_counts_before(std::int64_t token, Count times, std::span<Count> counts) const {
  const auto nearest = std::min((token + stride_ / 2) / stride_, std::ssize(checkpoints_) - 1);
  const std::vector<Count>& checkpoint = checkpoints_[nearest];
  for (std::size_t at = 0; at < counts.size(); ++at) counts[at] += times * checkpoint[at];
  add_token_by_token({nearest * stride_, token}, times, counts);
  add_token_by_token({token, nearest * stride_}, -times, counts);
}

}  // namespace tempod::inline planner
