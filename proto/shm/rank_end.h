// A rank's end of the segment: it writes placements, steps and acknowledgements, and reads tables.
#pragma once

#include <optional>
#include <vector>

#include "proto/shm/segment.h"

namespace tempod::shm {

class RankEnd {
 public:
  RankEnd(const GroupShape& shape, const Fd& memory)
      : segment_(shape, memory), tables_seen_(kSizeClasses * shape.layers), cuts_(shape.slots) {}

  void write_placement(int layer, std::span<const std::int32_t> phy2log) {
    segment_.placement(layer).write(++placements_, {}, std::as_bytes(phy2log));
  }

  // Overwrites the oldest step, read or not.
  void write_step(const StepReport& step) {
    ++steps_;
    segment_.step(steps_).write(steps_, {step.step, step.group_tokens}, std::as_bytes(step.counts));
  }

  void write_ack(const Ack& ack) {
    segment_.ack().write(++acks_, {ack.version, ack.layers_on_table});
  }

  // Refuses a damaged segment. A row that is being rewritten comes with the next update.
  std::optional<TableUpdate> read_update() {
    Fields fields{};
    if (!read_if_new(segment_.lease(), lease_seen_, fields)) return std::nullopt;
    TableUpdate update{.version = fields[0], .lease_ms = fields[1]};
    const int layers = segment_.shape().layers;
    for (int row = 0; row < std::ssize(tables_seen_); ++row) {
      if (read_if_new(segment_.table(row / layers, row % layers), tables_seen_[row], fields,
                      std::as_writable_bytes(std::span(cuts_)))) {
        update.rows.push_back({row / layers, row % layers, fields[0], cuts_});
      }
    }
    return update;
  }

 private:
  Segment segment_;
  Word placements_ = 0;
  Word steps_ = 0;
  Word acks_ = 0;
  Word lease_seen_ = 0;
  std::vector<Word> tables_seen_;
  std::vector<std::uint16_t> cuts_;
};

}  // namespace tempod::shm
