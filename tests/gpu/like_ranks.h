// The other ranks of a same-step group, for a root that is alone on its device. They offer the
// root's own checksum, so it can pass its probation. Unlike a real reduce, this waits for the
// stream.
#pragma once

#include <array>
#include <atomic>

#include "client/exchange_config.h"
#include "kernels/backend.h"
#include "proto/base/eventually.h"
#include "proto/rules/messages.h"

namespace tempod {

inline GroupShape with_same_step(GroupShape shape) {
  shape.ranks_per_source = shape.ranks_per_reporter = shape.ranks;
  shape.same_step = true;
  return shape;
}

class LikeRanks {
 public:
  LikeRanks(std::unique_ptr<Backend> backend, int ranks)
      : backend_(std::move(backend)), ranks_(ranks), host_(backend_->allocate_host(2)) {}

  // Every step is an exchange, so tables take effect in the next one.
  ExchangeConfig exchange_config() {
    const auto broadcast = [](void*, void*, std::size_t, void*) { return 0; };
    const auto reduce = [](void* self, std::int32_t* buffer, std::size_t, void* stream) {
      return static_cast<LikeRanks*>(self)->add_up(reinterpret_cast<Chunk*>(buffer), stream);
    };
    return {.collectives = {sizeof(tempod_collectives), this, broadcast, reduce},
            .exchange_every = 1};
  }

  // The root's checksum of the steps before the latest.
  std::array<std::uint32_t, 2> offered() const { return {host_->x, host_->y}; }

  bool one_strays = false;

 private:
  int add_up(Chunk* offer, void* stream) {
    auto* const arrived = reinterpret_cast<std::uint64_t*>(host_ + 1);
    backend_->end_step({offer, 1, host_, ++ticket_, arrived}, stream);
    if (!eventually([&] { return std::atomic_ref(*arrived).load() == ticket_; })) return 1;
    const Chunk sum{host_->x * ranks_ + one_strays, host_->y * ranks_, host_->z * ranks_, 0};
    backend_->write(offer, {&sum, 1}, stream);
    return 0;
  }

  const std::unique_ptr<Backend> backend_;
  const std::uint32_t ranks_;
  Chunk* const host_;  // the offer, then the ticket that says it has come
  std::uint64_t ticket_ = 0;
};

}  // namespace tempod
