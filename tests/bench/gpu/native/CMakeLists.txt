# What the GPU benchmarks load through ctypes. It needs only the standard library and CUDA.
add_library(tempod_bench MODULE guarded.cc rank.cc solver.cc)
target_link_libraries(tempod_bench PRIVATE tempod_client_core tempod_fit tempod_forecast tempod_place)
# torch brings a CUDA runtime of its own, whose symbols must not mix with ours.
target_link_options(tempod_bench PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/client/exports.map)
