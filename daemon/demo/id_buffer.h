#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace tempod::inline demo {

// Where an engine keeps its ids: on a GPU if there is one, else in host memory.
class IdBuffer {
 public:
  // Makes one of the GPUs, chosen by `rank`, the current device.
  IdBuffer(int rank, std::size_t size);

  bool on_gpu() const { return on_gpu_; }
  std::int32_t* data() const { return data_.get(); }
  void upload(std::span<const std::int32_t> ids);
  // Waits for the work on the default stream.
  void download(std::span<std::int32_t> ids) const;
  // Between the device's memory and the host's, either way, in the default stream's order.
  void copy(void* to, const void* from, std::size_t bytes) const;

 private:
  bool on_gpu_ = false;
  std::shared_ptr<std::int32_t[]> data_;
};

}  // namespace tempod::inline demo
