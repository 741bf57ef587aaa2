#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/route_kernel.cuh"
#include "kernels/step_kernels.cuh"
#include "proto/common/error.h"

namespace tempod {
namespace {

constexpr int kThreads = 256;
constexpr int kMaxBlocks = 128;
constexpr std::size_t kMaxSharedBytes = 48 << 10;  // more needs an opt-in that differs by GPU

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
  }
}

// A replay would repeat the call with stale arguments, an old placement among them.
void require_eager(void* stream) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &status));
  if (status != cudaStreamCaptureStatusNone) {
    refuse("the stream is capturing a graph; only tempod_route may be captured");
  }
}

// About one thread for each of `items`; kernels loop over the rest.
template <typename... Arguments>
void launch(void (*kernel)(Arguments...), int items, int threads, std::size_t shared_bytes,
            void* stream, const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = std::clamp((items + threads - 1) / threads, 1, kMaxBlocks);
  config.blockDim = threads;
  config.dynamicSmemBytes = shared_bytes;
  config.stream = static_cast<cudaStream_t>(stream);
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

auto route_kernel_for(bool wide, bool staged) {
  if (wide) return staged ? route_kernel<std::int64_t, true> : route_kernel<std::int64_t, false>;
  return staged ? route_kernel<std::int32_t, true> : route_kernel<std::int32_t, false>;
}

// Kernels load lazily, which can synchronise. That must not happen in the middle of serving.
template <typename... Kernels>
void load_now(Kernels... kernels) {
  cudaFuncAttributes attributes{};
  (check(cudaFuncGetAttributes(&attributes, kernels)), ...);
}

class CudaBackend final : public Backend {
 public:
  CudaBackend() : blocks_done_(reinterpret_cast<unsigned*>(allocate_device(1))) {
    load_now(write_kernel, begin_kernel, end_kernel, route_kernel_for(false, false),
             route_kernel_for(false, true), route_kernel_for(true, false),
             route_kernel_for(true, true));
  }

  // Queued kernels still use the memory.
  ~CudaBackend() override { cudaDeviceSynchronize(); }

  std::string gpu_name() const override {
    int device = 0;
    cudaDeviceProp properties{};
    check(cudaGetDevice(&device));
    check(cudaGetDeviceProperties(&properties, device));
    return properties.name;
  }

  Chunk* allocate_device(std::size_t chunks) override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, chunks * sizeof(Chunk)));
    memory_.emplace_back(memory, cudaFree);
    // The engine's streams need not wait for this one.
    check(cudaMemsetAsync(memory, 0, chunks * sizeof(Chunk), cudaStreamPerThread));
    check(cudaStreamSynchronize(cudaStreamPerThread));
    return static_cast<Chunk*>(memory);
  }

  // With unified addressing, the device reaches pinned memory by the host's own pointer.
  Chunk* allocate_host(std::size_t chunks) override {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, chunks * sizeof(Chunk), cudaHostAllocMapped));
    memory_.emplace_back(memory, cudaFreeHost);
    return static_cast<Chunk*>(std::memset(memory, 0, chunks * sizeof(Chunk)));
  }

  void write(Chunk* destination, std::span<const Chunk> source, void* stream) override {
    require_eager(stream);
    for (std::size_t done = 0; done < source.size(); done += WriteCall::kChunks) {
      WriteCall call{};
      call.destination = destination + done;
      call.chunks = std::min<int>(source.size() - done, WriteCall::kChunks);
      std::copy_n(&source[done], call.chunks, call.source);
      launch(write_kernel, call.chunks, kThreads, 0, stream, call);
    }
  }

  void begin_step(const BeginCall& call, void* stream) override {
    require_eager(stream);
    launch(begin_kernel, call.count_chunks, kThreads, 0, stream, call);
  }

  void route(const RouteCall& call, void* stream) override {
    const int ids = call.tokens * call.top_k;
    // Every block adds its histogram to the same few cache lines, so large batches use few blocks.
    const int threads = ids > 32 * kThreads ? 4 * kThreads : kThreads;
    const std::size_t histogram = call.layout.slots_at * sizeof(Chunk);
    const std::size_t with_record = histogram + call.layout.chunks * sizeof(Chunk);
    const bool staged = with_record <= kMaxSharedBytes;
    launch(route_kernel_for(call.wide, staged), ids, threads, staged ? with_record : histogram,
           stream, call);
  }

  void end_step(const EndCall& call, void* stream) override {
    require_eager(stream);
    launch(end_kernel, call.count_chunks, kThreads, 0, stream, call, blocks_done_);
  }

 private:
  std::vector<std::unique_ptr<void, cudaError_t (*)(void*)>> memory_;
  unsigned* blocks_done_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace tempod
