#include "client/shared_tables.h"

#include <algorithm>
#include <utility>

#include "kernels/same_step/record.h"

namespace tempod::inline client {
namespace {

constexpr int kNoClass = kSizeClasses;

void write_row(Chunk* row, std::uint64_t epoch, std::span<const std::uint16_t> cuts) {
  row[0] = {static_cast<std::uint32_t>(epoch), static_cast<std::uint32_t>(epoch >> 32), 0, 0};
  std::ranges::copy(std::as_bytes(cuts), reinterpret_cast<std::byte*>(row + 1));
}

}  // namespace

SharedTables::SharedTables(const UpdaterContext& context, const ExchangeConfig& exchange_config,
                           int rank, Reduction* reduction, Probation* probation)
    : client_(context),
      exchange_config_(exchange_config),
      reduction_(reduction),
      probation_(probation),
      row_chunks_(1 + client_.layout.table_chunks),
      class_chunks_(client_.shape.layers * row_chunks_),
      own_part_(exchange_config.reduces ? rank / client_.shape.ranks_per_node : 0),
      message_chunks_(1 + (exchange_config.reduces ? client_.shape.nodes() : 1) * class_chunks_),
      message_(client_.backend.allocate_device(message_chunks_)),
      cache_(client_.backend.allocate_device(kSizeClasses * class_chunks_)),
      baselines_(client_.backend.allocate_device(class_chunks_)),
      parts_(client_.link.connections(),
             {.rows = std::vector<Part::Row>(kSizeClasses * client_.shape.layers)}) {
  if (!parts_.empty()) staging_.emplace(client_.backend, message_chunks_);
}

void SharedTables::on_placement(int layer, const PlacedLayer& placed, void* stream) {
  std::vector<Chunk> row(row_chunks_);
  write_row(row.data(), placed.epoch, placed.baseline_cuts);
  client_.backend.write(baselines_ + layer * row_chunks_, row, stream);
  selected_class_ = -1;
}

void SharedTables::begin_step(BeginCall call, std::uint64_t step, int size_class, void* stream) {
  client_.backend.begin_step(call, stream);
  if (exchange_config_.is_exchange(step)) exchange(size_class, stream);
  if (probation_ != nullptr) probation_->open_step(message_, size_class, stream);
  const Agreement agreement = probation_ != nullptr ? probation_->agreement() : 0;
  if (selected_class_ == size_class && acknowledged_ == agreement) return;
  if (selected_class_ != size_class) select_tables(size_class, stream);
  acknowledge(size_class, agreement);
}

void SharedTables::select_tables(int size_class, void* stream) {
  client_.backend.run(SelectTablesJob{.rows = cache_ + size_class * class_chunks_,
                                      .baselines = baselines_,
                                      .records = client_.records,
                                      .layout = client_.layout,
                                      .items = client_.shape.layers * client_.layout.table_chunks},
                      stream);
  selected_class_ = size_class;
}

// A message holds one size class, so the step's own class may not have been sent yet.
TableVersion SharedTables::routed_by(int part) const {
  const Part& known = parts_[part];
  const bool is_current =
      known.fingerprints[selected_class_] == known.latest_fingerprint(selected_class_);
  return is_current ? known.version : TableVersion{};
}

void SharedTables::exchange(int size_class, void* stream) {
  if (probation_ != nullptr) probation_->write_checksum(reduction_->checksums(), stream);
  if (reduction_ != nullptr) reduction_->exchange(stream);
  if (!parts_.empty()) {
    pack(size_class, stream);
    if (probation_ != nullptr)
      probation_->compare_checksums(reduction_->checksums(), message_, stream);
  }
  const tempod_collectives& engine = exchange_config_.collectives;
  check_collective(
      engine.broadcast(engine.context, message_, message_chunks_ * sizeof(Chunk), stream),
      "broadcast");
  client_.backend.run(CacheRowsJob{.header = message_,
                                   .rows = message_ + 1 + own_part_ * class_chunks_,
                                   .cache = cache_,
                                   .size_classes = kSizeClasses,
                                   .items = class_chunks_},
                      stream);
  selected_class_ = -1;
}

void SharedTables::pack(int size_class, void* stream) {
  for (int index = 0; index < std::ssize(parts_); ++index) {
    Part& part = parts_[index];
    part.tables = client_.link.connection(index).leased_tables();
    part.version = part.tables != nullptr ? part.tables->version : TableVersion{};
  }
  Chunk header{.x = kNoClass, .y = withdraw_empty_classes(), .z = 0, .w = 0};
  const int next = next_class_to_send(size_class);
  Chunk* staging = next != kNoClass ? staging_->take(client_.steps) : nullptr;
  if (staging == nullptr) return client_.backend.write(message_, {&header, 1}, stream);
  header.x = last_sent_ = next;
  staging[0] = header;
  stage(next, staging + 1);
  client_.backend.run(CopyJob{message_, staging, message_chunks_}, stream);
}

// Returns a bit for each class that stays.
std::uint32_t SharedTables::withdraw_empty_classes() {
  std::uint32_t kept = 0;
  for (int size_class = 0; size_class < kSizeClasses; ++size_class) {
    const auto has_rows = [&](const Part& part) {
      return part.latest_fingerprint(size_class) != 0;
    };
    if (std::ranges::any_of(parts_, has_rows)) {
      kept |= 1U << size_class;
      continue;
    }
    for (Part& part : parts_) {
      if (std::exchange(part.fingerprints[size_class], 0) == 0) continue;
      std::fill_n(&part.rows[size_class * client_.shape.layers], client_.shape.layers, Part::Row{});
    }
  }
  return kept;
}

// The class in use goes first, but not twice in a row, so that no class starves.
int SharedTables::next_class_to_send(int current) {
  const auto changed = [&](int size_class) {
    return std::ranges::any_of(parts_, [&](const Part& part) {
      return part.latest_fingerprint(size_class) != part.fingerprints[size_class];
    });
  };
  if (current != last_sent_ && changed(current)) return current;
  for (int tried = 0; tried < kSizeClasses; ++tried) {
    next_in_rotation_ = (next_in_rotation_ + 1) % kSizeClasses;
    if (changed(next_in_rotation_)) return next_in_rotation_;
  }
  return kNoClass;
}

void SharedTables::stage(int size_class, Chunk* rows) {
  const int layers = client_.shape.layers;
  for (Part& part : parts_) {
    part.fingerprints[size_class] = part.latest_fingerprint(size_class);
    for (int at = size_class * layers; at < (size_class + 1) * layers; ++at, rows += row_chunks_) {
      const StoredRow* row = part.tables != nullptr ? part.tables->rows[at].get() : nullptr;
      static const StoredRow kWithdrawn{};
      const StoredRow& sent = row != nullptr ? *row : kWithdrawn;
      part.rows[at] = {sent.epoch, !sent.search.empty()};
      write_row(rows, sent.epoch, sent.cuts);
      write_search(client_.layout, sent.search, rows + 1);
    }
  }
}

void SharedTables::acknowledge(int size_class, Agreement agreement) {
  acknowledged_ = agreement;
  const int layers = client_.shape.layers;
  for (int index = 0; index < std::ssize(parts_); ++index) {
    Ack ack{.version = parts_[index].version.number, .agreement = agreement};
    for (int layer = 0; layer < layers; ++layer) {
      const PlacedLayer* placed = client_.placements[layer].get();
      const Part::Row& row = parts_[index].rows[size_class * layers + layer];
      if (placed == nullptr || placed->epoch != row.epoch) continue;
      ++ack.layers_on_table;
      ack.layers_searched += row.has_search && has_passed(agreement, size_class);
    }
    client_.link.connection(index).acknowledge(ack);
  }
}

}  // namespace tempod::inline client
