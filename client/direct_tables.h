// The TableUpdater of a rank that has its own tokens and its own connection. The host chooses each
// layer's cuts, and the device reads them as it begins the step.
#pragma once

#include <vector>

#include "client/table_updater.h"

namespace tempod::inline client {

class DirectTables final : public TableUpdater {
 public:
  explicit DirectTables(const UpdaterContext& context);

  void on_placement(int layer, const PlacedLayer& placed, void* stream) override;
  void begin_step(BeginCall call, std::uint64_t step, int size_class, void* stream) override;
  TableVersion routed_by(int) const override { return routed_by_; }

 private:
  bool choose_rows(const TableSet* tables, int size_class);
  void stage_chosen_rows(Chunk* cuts) const;

  const UpdaterContext client_;
  StagingBuffers<4> staging_;
  std::vector<const StoredRow*> chosen_;     // [layers], for the step that begins; null: baseline
  std::vector<std::uint64_t> live_serials_;  // [layers], of the rows on the device; 0: baseline
  TableVersion routed_by_;
};

}  // namespace tempod::inline client
