# The arithmetic, which the solver runs too without linking CUDA.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h *.cuh)
add_library(tempod_kernel_headers INTERFACE ${headers})
target_link_libraries(tempod_kernel_headers INTERFACE tempod_rules)

add_library(tempod_kernels STATIC cpu_backend.cc cpu_route.cc cpu_route_avx2.cc
            same_step/cpu_route.cc)
target_link_libraries(tempod_kernels PUBLIC tempod_kernel_headers)
set_target_properties(tempod_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(TEMPOD_HAS_CUDA)
  target_sources(tempod_kernels PRIVATE cuda_backend.cu)
else()
  target_sources(tempod_kernels PRIVATE no_cuda.cc)
endif()
