// The feed of a rank that routes its own tokens and has its own connection. The host chooses each
// layer's cuts, and the device reads them as it begins the step.
#pragma once

#include <vector>

#include "client/table_feed.h"

namespace tempod::inline client {

class DirectTables final : public TableFeed {
 public:
  explicit DirectTables(const FeedContext& context);

  void on_placement(int layer, const PlacedLayer& placed, void* stream) override;
  void begin_step(BeginCall call, std::uint64_t step, int size_class, void* stream) override;
  TableVersion routed_by(int) const override { return routed_by_; }

 private:
  bool choose_rows(const TableSet* tables, int size_class);
  void stage_chosen_rows(Chunk* cuts) const;

  const FeedContext client_;
  Stagings<4> stagings_;
  std::vector<const StoredRow*> chosen_;     // [layers], for the step that begins; null: baseline
  std::vector<std::uint64_t> live_serials_;  // [layers], of the rows on the device; 0: baseline
  TableVersion routed_by_;
};

}  // namespace tempod::inline client
