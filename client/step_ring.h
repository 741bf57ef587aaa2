// A ring in pinned host memory that carries each step's counts from the device to the link thread.
// Each push has a ticket, a sequence number that the device stores once it has finished that push.
#pragma once

#include <array>
#include <atomic>

#include "kernels/backend.h"
#include "proto/rules/messages.h"

namespace tempod::inline client {

class StepRing {
 public:
  static constexpr std::size_t kRows = 16;

  // A step has one part, of `step_counts` counts, for each connection that this rank has to tempod:
  // none, one, or with the reduce transport one for each node.
  StepRing(Backend& backend, std::size_t step_counts, int parts)
      : backend_(backend),
        step_counts_(step_counts),
        parts_(parts),
        part_chunks_(chunks_for(step_counts * sizeof(Count))),
        rows_(backend.allocate_host(kRows * parts * part_chunks_ + 1)),
        finished_(reinterpret_cast<std::uint64_t*>(rows_ + kRows * parts * part_chunks_)) {}

  int parts() const { return parts_; }
  int part_chunks() const { return part_chunks_; }

  // For the engine's thread. `counts` is [parts], on the device. They are lost if the ring is full.
  void push(std::uint64_t step, std::uint64_t group_tokens, const Chunk* counts, void* stream) {
    const bool has_room = pushed_ - popped_ < kRows;
    backend_.end_step({.counts = counts,
                       .count_chunks = parts_ * part_chunks_,
                       .host_counts = has_room ? row(pushed_) : nullptr,
                       .ticket = next_ticket_,
                       .host_ticket = finished_},
                      stream);
    if (has_room) {
      entries_[pushed_ % kRows] = {next_ticket_, step, group_tokens};
      ++pushed_;
    }
    ++next_ticket_;
  }

  // Once this ticket is finished, so is all the work that has been queued so far.
  std::uint64_t next_ticket() const { return next_ticket_; }
  bool is_finished(std::uint64_t ticket) const {
    return std::atomic_ref(*finished_).load(std::memory_order_acquire) >= ticket;
  }

  // For the link thread.
  bool has_finished_step() const {
    return popped_ != pushed_ && is_finished(entries_[popped_ % kRows].ticket);
  }
  StepReport front(int part) const {
    const Entry& entry = entries_[popped_ % kRows];
    const auto* counts = reinterpret_cast<const Count*>(row(popped_) + part * part_chunks_);
    return {entry.step, entry.group_tokens, {counts, step_counts_}};
  }
  void pop() { ++popped_; }

 private:
  struct Entry {
    std::uint64_t ticket = 0;
    std::uint64_t step = 0;
    std::uint64_t group_tokens = 0;
  };

  Chunk* row(std::uint64_t index) const { return rows_ + index % kRows * parts_ * part_chunks_; }

  Backend& backend_;
  std::size_t step_counts_;
  int parts_;
  int part_chunks_;
  Chunk* rows_;
  std::uint64_t* finished_;  // the device stores each ticket here
  std::uint64_t next_ticket_ = 1;
  std::array<Entry, kRows> entries_{};
  std::atomic<std::uint64_t> pushed_ = 0;
  std::atomic<std::uint64_t> popped_ = 0;
};

}  // namespace tempod::inline client
