// The TableUpdater of ranks that get their tables by a broadcast from one of them, the root.
//
// Every rank keeps a cache of table rows on its device. Only a broadcast changes it, even when the
// lease ends or tempod dies, so ranks that hold the same tokens always pick alike. The broadcast
// message has a fixed size: a header, which can withdraw size classes, and one size class's rows
// for each part. A part is a node with the reduce transport; otherwise there is only one.
#pragma once

#include <vector>

#include "client/probation.h"
#include "client/reduction.h"
#include "client/table_updater.h"

namespace tempod::inline client {

class SharedTables final : public TableUpdater {
 public:
  // `reduction` is null if the ranks reduce nothing, and `probation` if they keep tables.
  SharedTables(const UpdaterContext& context, const ExchangeConfig& exchange_config, int rank,
               Reduction* reduction, Probation* probation);

  void on_placement(int layer, const PlacedLayer& placed, void* stream) override;
  void begin_step(BeginCall call, std::uint64_t step, int size_class, void* stream) override;
  TableVersion routed_by(int part) const override;

 private:
  // The root's record of what the caches of one part's ranks hold.
  struct Part {
    struct Row {
      std::uint64_t epoch = 0;
      bool has_search = false;
    };

    const TableSet* tables = nullptr;  // tempod's latest, as of the last exchange
    TableVersion version = {};
    std::array<std::uint64_t, kSizeClasses> fingerprints = {};  // of the rows that were last sent
    std::vector<Row> rows;                                      // [size classes][layers]

    std::uint64_t latest_fingerprint(int size_class) const {
      return tables != nullptr ? tables->fingerprints[size_class] : 0;
    }
  };

  void exchange(int size_class, void* stream);
  void pack(int size_class, void* stream);
  std::uint32_t withdraw_empty_classes();
  int next_class_to_send(int current);
  void stage(int size_class, Chunk* rows);
  void select_tables(int size_class, void* stream);
  void acknowledge(int size_class, Agreement agreement);

  const UpdaterContext client_;
  const ExchangeConfig exchange_config_;
  Reduction* const reduction_;
  Probation* const probation_;
  const int row_chunks_;
  const int class_chunks_;
  const int own_part_;
  const int message_chunks_;
  // These three are on the device. kernels/table_jobs.h describes a row and the header.
  Chunk* const message_;     // a header, then [parts][layers] rows
  Chunk* const cache_;       // [size classes][layers] rows
  Chunk* const baselines_;   // [layers] rows
  int selected_class_ = -1;  // whose tables the layers' records hold; -1 to select again
  Agreement acknowledged_ = 0;

  std::vector<Part> parts_;  // empty except on the root
  std::optional<StagingBuffers<2>> staging_;
  int last_sent_ = -1;
  int next_in_rotation_ = 0;
};

}  // namespace tempod::inline client
