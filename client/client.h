// The client on the engine's thread. Only set_placement writes a layer's slot lists; tables change
// the cuts alone, at the start of a step. So no table can send a token to the wrong weights.
#pragma once

#include <memory>
#include <optional>

#include "client/include/tempod.h"
#include "client/probation.h"
#include "client/reduction.h"
#include "client/table_updater.h"

namespace tempod::inline client {

class Client {
 public:
  // `hello` must be valid, except that its rank need not be a reporter.
  Client(std::unique_ptr<Backend> backend, Connect connect, const Endpoint& endpoint,
         const Hello& hello, const ExchangeConfig& exchange_config = {});

  void set_placement(int layer, std::span<const std::int32_t> phy2log, void* stream);
  void begin_step(std::uint64_t step, std::uint64_t group_tokens, void* stream);
  void route(int layer, const tempod_batch& batch, void* stream);
  void end_step(void* stream);

  const LinkThread& link() const { return link_; }
  // Null in a group that keeps tables.
  const Probation* probation() const { return probation_ ? &*probation_ : nullptr; }

 private:
  void describe_timed_step(const OpenStep& step);

  const std::unique_ptr<Backend> backend_;
  const GroupShape shape_;
  const ExchangeConfig exchange_config_;
  const int source_;                          // the first of the ranks that hold this one's tokens
  const std::optional<SearchLayout> search_;  // with same-step dispatch
  const LayerLayout layout_;
  StepRing steps_;
  StepTimer timer_;
  Chunk* const records_;            // [layers][layout_.chunks], on the device
  Chunk* const counts_;             // Count[micro_batches][layers][experts], on the device
  std::uint32_t* const step_seed_;  // on the device
  Placements placements_;
  std::optional<OpenStep> open_step_;
  bool timing_ = false;  // whether the open step is being timed
  std::optional<Probation> probation_;
  Chunk* scratch_ = nullptr;  // [micro_batches], on the device
  std::optional<Reduction> reduction_;
  LinkThread link_;
  std::unique_ptr<TableUpdater> updater_;
};

}  // namespace tempod::inline client
