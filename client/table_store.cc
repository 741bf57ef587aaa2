#include "client/table_store.h"

#include "proto/rules/cuts.h"

namespace tempod::inline client {

PlacedLayer::PlacedLayer(const GroupShape& shape, int rank, std::span<const std::int32_t> row)
    : phy2log(row.begin(), row.end()),
      replicas(shape.experts, row),
      epoch(epoch_of(row)),
      baseline_cuts(cuts_of(replicas, shape.baseline == Baseline::kNearest
                                          ? nearest_shares(replicas, shape.slots, shape.ranks,
                                                           shape.ranks_per_node, rank)
                                          : uniform_shares(replicas, shape.slots))) {}

TableStore::TableStore(const GroupShape& shape) : shape_(shape) { clear(); }

void TableStore::apply(TableUpdate update) {
  for (TableRow& row : update.rows) {
    require_range("a table's size class", row.size_class, 0, kSizeClasses - 1);
    require_range("a table's layer", row.layer, 0, shape_.layers - 1);
    all_.rows[row.size_class * shape_.layers + row.layer] = std::make_shared<StoredRow>(
        StoredRow{++serial_, row.epoch, std::move(row.cuts), std::move(row.search)});
  }
  all_.version.number = update.version;
}

void TableStore::clear() {
  all_.version = {.number = 0, .connection = all_.version.connection + 1};
  all_.rows.assign(kSizeClasses * shape_.layers, nullptr);
}

TableSet TableStore::usable(const Placements& placements) const {
  TableSet tables = all_;
  for (std::size_t i = 0; i < tables.rows.size(); ++i) {
    auto& row = tables.rows[i];
    const auto& placed = placements[i % shape_.layers];
    const bool has_same_epoch = row && placed && row->epoch == placed->epoch;
    const bool fits =
        has_same_epoch && std::ssize(row->cuts) == shape_.slots &&
        are_valid_cuts(placed->replicas, row->cuts) &&
        (row->search.empty() || (shape_.same_step && is_valid_search(row->search, shape_.ranks)));
    std::uint64_t& fingerprint = tables.fingerprints[i / shape_.layers];
    if (fits) {
      fingerprint = hash_step(fingerprint, row->serial) | 1;
    } else {
      if (has_same_epoch) tables.newest_invalid = std::max(tables.newest_invalid, row->serial);
      row = nullptr;
    }
  }
  return tables;
}

}  // namespace tempod::inline client
