#include "daemon/demo/id_buffer.h"

#include <cstring>
#include <stdexcept>
#include <string>

#ifdef TEMPOD_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace tempod::inline demo {

#ifdef TEMPOD_HAS_CUDA
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status) +
                             "; set CUDA_VISIBLE_DEVICES= to run on the CPU");
  }
}

}  // namespace
#endif

IdBuffer::IdBuffer([[maybe_unused]] int rank, std::size_t size) {
#ifdef TEMPOD_HAS_CUDA
  int gpus = 0;
  on_gpu_ = cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0;
  if (on_gpu_) {
    void* memory = nullptr;
    check(cudaSetDevice(rank % gpus));
    check(cudaMalloc(&memory, size * sizeof(std::int32_t)));
    data_.reset(static_cast<std::int32_t*>(memory), cudaFree);
    return;
  }
#endif
  data_ = std::make_unique<std::int32_t[]>(size);
}

void IdBuffer::upload(std::span<const std::int32_t> ids) {
  copy(data(), ids.data(), ids.size_bytes());
}

void IdBuffer::download(std::span<std::int32_t> ids) const {
  copy(ids.data(), data(), ids.size_bytes());
}

void IdBuffer::copy(void* to, const void* from, std::size_t bytes) const {
#ifdef TEMPOD_HAS_CUDA
  if (on_gpu_) return check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
#endif
  std::memcpy(to, from, bytes);
}

}  // namespace tempod::inline demo
