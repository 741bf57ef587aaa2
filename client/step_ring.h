// Steps' counts on their way from the device to the link thread, in host memory.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "kernels/backend.h"
#include "proto/common/messages.h"

namespace tempod {

class StepRing {
 public:
  StepRing(Backend& backend, std::size_t step_counts)
      : step_counts_(step_counts),
        row_chunks_(chunks_for(step_counts * sizeof(Count))),
        rows_(backend.allocate_host(kRows * row_chunks_)),
        finished_(reinterpret_cast<std::uint64_t*>(backend.allocate_host(1))) {}

  int row_chunks() const { return row_chunks_; }
  // Steps have tickets from 1 up. The device stores each here as it finishes the step.
  std::uint64_t* finished_ticket() const { return finished_; }
  bool is_finished(std::uint64_t ticket) const {
    return std::atomic_ref(*finished_).load(std::memory_order_acquire) >= ticket;
  }

  // For the engine's thread: where the next step's counts go, or null if the ring is full.
  Chunk* free_row() const { return pushed_ - popped_ < kRows ? row(pushed_) : nullptr; }
  void push(std::uint64_t ticket, std::uint64_t step, std::uint64_t group_tokens) {
    const std::span counts(reinterpret_cast<const Count*>(row(pushed_)), step_counts_);
    entries_[pushed_ % kRows] = {ticket, {step, group_tokens, counts}};
    ++pushed_;
  }

  // For the link thread: the oldest step, if the device has finished it.
  std::optional<StepCounts> front() const {
    if (popped_ == pushed_) return std::nullopt;
    const Entry& entry = entries_[popped_ % kRows];
    return is_finished(entry.ticket) ? std::optional(entry.step) : std::nullopt;
  }
  void pop() { ++popped_; }

 private:
  static constexpr std::size_t kRows = 16;

  struct Entry {
    std::uint64_t ticket = 0;
    StepCounts step;
  };

  Chunk* row(std::uint64_t index) const { return rows_ + index % kRows * row_chunks_; }

  std::size_t step_counts_;
  int row_chunks_;
  Chunk* rows_;
  std::uint64_t* finished_;
  std::array<Entry, kRows> entries_{};
  std::atomic<std::uint64_t> pushed_ = 0;
  std::atomic<std::uint64_t> popped_ = 0;
};

}  // namespace tempod
