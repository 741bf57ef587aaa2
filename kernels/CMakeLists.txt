add_library(tempod_kernels STATIC cpu_backend.cc cpu_route.cc cpu_route_avx2.cc
            same_step/cpu_route.cc)
set_target_properties(tempod_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(TEMPOD_HAS_CUDA)
  target_sources(tempod_kernels PRIVATE cuda_backend.cu)
else()
  target_sources(tempod_kernels PRIVATE no_cuda.cc)
endif()
