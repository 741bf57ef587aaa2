// The client on the engine's thread. Only set_placement writes a layer's slot lists; tables change
// the cuts alone, at the start of a step. So no table can send a token to the wrong weights.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "client/include/tempod.h"
#include "client/link.h"
#include "kernels/backend.h"

namespace tempod {

class Client {
 public:
  // `hello` is valid.
  Client(std::unique_ptr<Backend> backend, Connect connect, std::string socket_path,
         const Hello& hello);

  void set_placement(int layer, std::span<const std::int32_t> phy2log, void* stream);
  void begin_step(std::uint64_t step, std::uint64_t group_tokens, void* stream);
  void route(int layer, const tempod_batch& batch, void* stream);
  void end_step(void* stream);

  const Link& link() const { return link_; }

 private:
  // Cuts for every layer, which the device reads from the host when it begins a step.
  struct Staging {
    Chunk* cuts = nullptr;
    std::uint64_t busy_until = 0;  // a step's ticket
  };
  struct OpenStep {
    std::uint64_t step;
    std::uint64_t group_tokens;
  };

  bool choose_rows(const TableSet* tables, int size_class);
  Staging* stage_chosen_rows();

  const std::unique_ptr<Backend> backend_;
  const GroupShape shape_;
  const int rank_;
  const LayerLayout layout_;
  StepRing steps_;
  Chunk* const records_;  // on the device, as are the next two
  Chunk* const counts_;
  std::uint32_t* const step_seed_;
  std::array<Staging, 4> stagings_;

  Placements placements_;
  std::vector<const StoredRow*> chosen_;     // [layers], for the step that begins; null: baseline
  std::vector<std::uint64_t> live_serials_;  // [layers], of the rows on the device; 0: baseline
  std::uint64_t ticket_ = 0;
  std::optional<OpenStep> open_step_;

  Link link_;
};

}  // namespace tempod
