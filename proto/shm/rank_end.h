// A rank's end of the segment: it reads tables, and writes all else.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "proto/shm/segment.h"

namespace tempod::shm {

class RankEnd {
 public:
  RankEnd(const GroupShape& shape, const Fd& memory)
      : segment_(shape, memory),
        placements_written_(shape.layers),
        tables_seen_(kSizeClasses * shape.layers),
        row_(shape) {}

  void write_placement(int layer, std::span<const std::int32_t> phy2log) {
    segment_.placement(layer).write(++placements_, {}, std::as_bytes(phy2log));
    placements_written_[layer] = placements_;
  }

  // Overwrites the oldest step, read or not.
  void write_step(const StepReport& step) {
    ++steps_;
    segment_.step(steps_).write(steps_, {step.step, step.group_tokens}, std::as_bytes(step.counts));
  }

  void write_time(const StepTime& time) {
    const TimeBody body{time.version, time.nanoseconds};
    ++times_;
    segment_.time(times_).write(times_, {time.step, time.group_tokens},
                                std::as_bytes(std::span(body)));
  }

  void write_ack(const Ack& ack) {
    AckBody body{ack.fallbacks, ack.layers_searched, ack.agreement};
    segment_.ack().write(++acks_, {ack.version, ack.layers_on_table},
                         bytes_of(body, segment_.shape()));
  }

  // Refuses a damaged segment. If tempod has begun on the rows of a later update, those that were
  // read are held back until that one is whole, so a version always names one set of rows.
  std::optional<TableUpdate> read_update() {
    Fields fields{};
    LeaseBody body{};
    if (!read_if_new(segment_.lease(), lease_seen_, fields,
                     std::as_writable_bytes(std::span(body)))) {
      return std::nullopt;
    }
    check_placements();
    bool whole = true;
    for (int row = 0; row < std::ssize(tables_seen_); ++row) whole &= read_row(row);
    if (!whole) return std::nullopt;
    TableUpdate update{.version = fields[0],
                       .lease_ms = fields[1],
                       .sample_every = static_cast<std::uint32_t>(body[0]),
                       .wants_times = body[1] != 0};
    for (auto& [index, row] : std::exchange(held_, {})) update.rows.push_back(std::move(row));
    return update;
  }

 private:
  // If a placement is overwritten with zeros, tempod sees it as never written, and the rank would
  // not send it again. So the rank checks its own placements.
  void check_placements() const {
    for (int layer = 0; layer < std::ssize(placements_written_); ++layer) {
      const Word written = placements_written_[layer];
      if (written != 0 && segment_.placement(layer).stamp() != written) {
        refuse("a placement in the shared segment has been overwritten");
      }
    }
  }

  // Returns whether the row is still as the lease's update left it. A row has its update's stamp.
  bool read_row(int row) {
    const int layers = segment_.shape().layers;
    const Record record = segment_.table(row / layers, row % layers);
    Word& seen = tables_seen_[row];
    Fields fields{};
    if (read_if_new(record, seen, fields, row_.bytes())) {
      row_.unpack(held_[row] = {row / layers, row % layers, fields[0]});
    }
    const Word begun = record.begun();
    if (begun == seen && seen <= lease_seen_) return true;
    // Garbage that looks like a write in progress would hold every update back for good.
    if (begun <= lease_seen_ || begun - 1 > segment_.lease().begun()) {
      refuse("a row in the shared segment has a stamp that tempod cannot have written");
    }
    return false;
  }

  Segment segment_;
  Word placements_ = 0;
  Word steps_ = 0;
  Word times_ = 0;
  Word acks_ = 0;
  Word lease_seen_ = 0;
  std::vector<Word> placements_written_;
  std::vector<Word> tables_seen_;
  RowBody row_;
  std::map<int, TableRow> held_;
};

}  // namespace tempod::shm
