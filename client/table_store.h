// The rows that tempod has sent, and which of them are fit to route by.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "proto/rules/messages.h"
#include "proto/rules/size_class.h"

namespace tempod::inline client {

// A layer's placement, as the engine set it.
struct PlacedLayer {
  PlacedLayer(const GroupShape& shape, int rank, std::span<const std::int32_t> row);

  std::vector<std::int32_t> phy2log;
  Replicas replicas;
  std::uint64_t epoch;
  std::vector<std::uint16_t> baseline_cuts;  // [slots]; see proto/rules/cuts.h
};
using Placements = std::vector<std::shared_ptr<const PlacedLayer>>;  // [layers]; null if not set

struct StoredRow {
  std::uint64_t serial;  // from 1 up, and never reused
  std::uint64_t epoch;
  std::vector<std::uint16_t> cuts;  // [slots]
  SearchWords search;
};

// Each tempod counts versions from the start, so one means nothing on another connection.
struct TableVersion {
  std::uint64_t number = 0;
  std::uint64_t connection = 0;
};

struct TableSet {
  TableVersion version;
  std::vector<std::shared_ptr<const StoredRow>> rows;  // [size classes][layers], or empty
  // A hash of each size class's rows, which changes whenever they do. 0 if it has none.
  std::array<std::uint64_t, kSizeClasses> fingerprints = {};
  // The serial of the newest row that has the right epoch but failed validation.
  std::uint64_t newest_invalid = 0;

  bool has_rows() const { return fingerprints != decltype(fingerprints){}; }
};

class TableStore {
 public:
  explicit TableStore(const GroupShape& shape);

  TableVersion version() const { return all_.version; }
  // Refuses a row that belongs to no layer or size class.
  void apply(TableUpdate update);
  // For the next connection.
  void clear();
  // Only the rows that are valid for these placements.
  TableSet usable(const Placements& placements) const;

 private:
  GroupShape shape_;
  TableSet all_;
  std::uint64_t serial_ = 0;
};

}  // namespace tempod::inline client
