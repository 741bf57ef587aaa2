// Device memory, streams and graphs for the GPU tests.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

#include "kernels/backend.h"
#include "tests/gpu/require.h"

#define CUDA(call) REQUIRE((call) == cudaSuccess)

namespace tempod {

// A test program's whole main function. 77 is the usual exit status for a skip.
template <typename Tests>
int run_on_gpu(const char* success, Tests tests) {
  int gpus = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&gpus); status != cudaSuccess || gpus == 0) {
    std::printf("SKIPPED: no GPU (%s)\n", cudaGetErrorString(status));
    return 77;
  }
  try {
    tests();
  } catch (const std::exception& error) {
    std::printf("FAILED: %s (%s)\n", error.what(), cudaGetErrorString(cudaGetLastError()));
    return 1;
  }
  std::puts(success);
  return 0;
}

inline std::unique_ptr<Backend> make_device_backend() { return make_cuda_backend(); }

class Stream {
 public:
  Stream() { CUDA(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }

  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

template <typename Value>
struct DeviceArray {
  explicit DeviceArray(const std::vector<Value>& values) : size(values.size()) {
    CUDA(cudaMalloc(&data, (size + 1) * sizeof(Value)));
    set(values);
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data); }

  // The tests' stream does not wait for the default one, so these wait for the whole device.
  void set(const std::vector<Value>& values) {
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(data, values.data(), size * sizeof(Value), cudaMemcpyHostToDevice));
    CUDA(cudaDeviceSynchronize());
  }
  std::vector<Value> get() const {
    std::vector<Value> values(size);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(values.data(), data, size * sizeof(Value), cudaMemcpyDeviceToHost));
    return values;
  }

  std::size_t size;
  Value* data = nullptr;
};

class Graph {
 public:
  template <typename Work>
  Graph(cudaStream_t stream, Work work) : stream_(stream) {
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CUDA(cudaStreamEndCapture(stream, &graph_));
    CUDA(cudaGraphInstantiate(&executable_, graph_));
  }
  Graph(const Graph&) = delete;
  ~Graph() {
    cudaGraphExecDestroy(executable_);
    cudaGraphDestroy(graph_);
  }

  void replay() const { CUDA(cudaGraphLaunch(executable_, stream_)); }

 private:
  cudaStream_t stream_;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace tempod
