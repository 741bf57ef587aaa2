#include "client/probation.h"

#include <atomic>

namespace tempod::inline client {

Probation::Probation(Backend& backend, int ranks, int exchange_every)
    : backend_(backend),
      ranks_(ranks),
      exchange_every_(exchange_every),
      checks_(
          reinterpret_cast<RankChecks*>(backend.allocate_device(chunks_for(sizeof(RankChecks))))),
      host_copy_(reinterpret_cast<Agreement*>(backend.allocate_host(1))) {}

void Probation::write_checksum(Chunk* out, void* stream) {
  backend_.run(WriteChecksumJob{checks_, out}, stream);
  steps_uncompared_ = 0;
}

void Probation::compare_checksums(const Chunk* sums, Chunk* header, void* stream) {
  backend_.run(CompareChecksumsJob{checks_, sums, header, static_cast<std::uint32_t>(ranks_)},
               stream);
}

void Probation::open_step(const Chunk* header, int size_class, void* stream) {
  size_class_ = size_class;
  backend_.run(
      OpenStepJob{checks_, header, host_copy_, size_class, ++steps_uncompared_ > exchange_every_},
      stream);
  is_open_ = true;
}

void Probation::close_step(void* stream) {
  if (!is_open_) return;
  backend_.run(CloseStepJob{checks_, size_class_}, stream);
  is_open_ = false;
}

Agreement Probation::agreement() const {
  return std::atomic_ref(*host_copy_).load(std::memory_order_relaxed);
}

}  // namespace tempod::inline client
