#include <stdexcept>

#include "kernels/backend.h"

namespace tempod::inline kernels {

std::unique_ptr<Backend> make_cuda_backend() {
  throw std::runtime_error("this build has no CUDA; put nvcc on PATH, run `make clean` and build");
}

}  // namespace tempod::inline kernels
