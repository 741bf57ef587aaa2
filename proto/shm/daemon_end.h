// tempod's end of the segment. One thread may read while another writes.
#pragma once

#include <atomic>
#include <vector>

#include "proto/shm/segment.h"

namespace tempod::shm {

class DaemonEnd {
 public:
  DaemonEnd(const GroupShape& shape, const Fd& memory)
      : segment_(shape, memory),
        placements_seen_(shape.layers),
        phy2log_(shape.slots),
        counts_(shape.step_counts()),
        rows_written_(kSizeClasses * shape.layers),
        row_(shape) {}

  void write_update(const TableUpdate& update) {
    check_rows();
    ++updates_;
    for (const TableRow& row : update.rows) {
      row_.pack(row);
      segment_.table(row.size_class, row.layer).write(updates_, {row.epoch, 0}, row_.bytes());
      rows_written_[row.size_class * segment_.shape().layers + row.layer] = updates_;
    }
    const LeaseBody body{update.sample_every, update.wants_times};
    segment_.lease().write(updates_, {update.version, update.lease_ms},
                           std::as_bytes(std::span(body)));
  }

  // Hands all that is new to the receiver's on_placement, on_step, on_time and on_ack. Refuses a
  // damaged segment. The work is bounded whatever the rank writes.
  template <typename Receiver>
  void read_into(Receiver& receiver) {
    if (row_lost_) refuse("a row in the shared segment has been overwritten");
    Fields fields{};
    for (int layer = 0; layer < segment_.shape().layers; ++layer) {
      if (read_if_new(segment_.placement(layer), placements_seen_[layer], fields,
                      std::as_writable_bytes(std::span(phy2log_)))) {
        receiver.on_placement(layer, phy2log_);
      }
    }
    for (int taken = 0; taken < kStepRing; ++taken) {
      if (!read_next(segment_.step(step_seen_ + 1), step_seen_, fields, counts_)) break;
      receiver.on_step({.step = fields[0], .group_tokens = fields[1], .counts = counts_});
    }
    for (int taken = 0; taken < kTimeRing; ++taken) {
      TimeBody body{};
      if (!read_next(segment_.time(time_seen_ + 1), time_seen_, fields, body)) break;
      receiver.on_time({fields[0], fields[1], body[0], body[1]});
    }
    AckBody body{};
    if (read_if_new(segment_.ack(), ack_seen_, fields, bytes_of(body, segment_.shape()))) {
      receiver.on_ack({fields[0], fields[1], body[0], body[1], static_cast<Agreement>(body[2])});
    }
  }

 private:
  // If a row is overwritten with zeros, the rank sees it as never written, and tempod may never
  // write it again. So tempod checks its own rows.
  void check_rows() {
    const int layers = segment_.shape().layers;
    for (int row = 0; row < std::ssize(rows_written_); ++row) {
      const Word written = rows_written_[row];
      if (written != 0 && segment_.table(row / layers, row % layers).stamp() != written) {
        row_lost_ = true;
      }
    }
  }

  // If the rank has lapped the ring, this jumps ahead, and the entries between are lost.
  template <typename Body>
  static bool read_next(const Record& next, Word& seen, Fields& fields, Body& body) {
    return next.stamp() > seen &&
           read_if_new(next, seen, fields, std::as_writable_bytes(std::span(body)));
  }

  Segment segment_;
  std::vector<Word> placements_seen_;
  Word step_seen_ = 0;
  Word time_seen_ = 0;
  Word ack_seen_ = 0;
  std::vector<std::int32_t> phy2log_;
  std::vector<Count> counts_;
  Word updates_ = 0;
  std::vector<Word> rows_written_;
  std::atomic<bool> row_lost_ = false;  // the writer finds it, and the reader refuses
  RowBody row_;
};

}  // namespace tempod::shm
