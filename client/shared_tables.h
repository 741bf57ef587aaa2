// The feed of ranks that get their tables from one of them, the root, by a broadcast.
//
// Every rank keeps a bank of rows on its device, and only a broadcast changes it: not a lease, nor
// tempod's death. So ranks that hold the same tokens always pick alike. A broadcast is a parcel of
// fixed size, with one size class's rows for each part (a node, or the one source), and a header
// that can withdraw all others.
#pragma once

#include <vector>

#include "client/probation.h"
#include "client/reduction.h"
#include "client/table_feed.h"

namespace tempod::inline client {

class SharedTables final : public TableFeed {
 public:
  // `reduction` is null if the ranks reduce nothing, and `probation` if they keep tables.
  SharedTables(const FeedContext& context, const Sharing& sharing, int rank, Reduction* reduction,
               Probation* probation);

  void on_placement(int layer, const PlacedLayer& placed, void* stream) override;
  void begin_step(BeginCall call, std::uint64_t step, int size_class, void* stream) override;
  TableVersion routed_by(int part) const override;

 private:
  // The root's knowledge of what one part's banks hold.
  struct Part {
    struct Row {
      std::uint64_t epoch = 0;
      bool has_search = false;
    };

    const TableSet* tables = nullptr;  // tempod's latest, as of the last exchange
    TableVersion version = {};
    std::array<std::uint64_t, kSizeClasses> prints = {};
    std::vector<Row> rows;  // [size classes][layers]

    std::uint64_t latest_print(int size_class) const {
      return tables != nullptr ? tables->prints[size_class] : 0;
    }
  };

  void exchange(int size_class, void* stream);
  void pack(int size_class, void* stream);
  std::uint32_t withdraw_empty_classes();
  int next_class_to_send(int current);
  void stage(int size_class, Chunk* rows);
  void choose(int size_class, void* stream);
  void acknowledge(int size_class, Agreement agreement);

  const FeedContext client_;
  const Sharing sharing_;
  Reduction* const reduction_;
  Probation* const probation_;
  const int row_chunks_;
  const int class_chunks_;
  const int own_part_;
  const int parcel_chunks_;
  Chunk* const parcel_;  // on the device, as are the next two
  Chunk* const bank_;
  Chunk* const baselines_;
  int chosen_class_ = -1;  // whose cuts the records hold; -1 if they must be chosen again
  Agreement acknowledged_ = 0;

  std::vector<Part> parts_;  // empty except on the root
  std::optional<Stagings<2>> stagings_;
  int last_sent_ = -1;
  int turn_ = 0;
};

}  // namespace tempod::inline client
