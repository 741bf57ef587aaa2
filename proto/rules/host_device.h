// Marks a function that both CUDA kernels and host code call.
#pragma once

#ifdef __CUDACC__
#define TEMPOD_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define TEMPOD_HOST_DEVICE __attribute__((always_inline)) inline
#endif
