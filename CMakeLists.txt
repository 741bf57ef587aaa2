cmake_minimum_required(VERSION 3.25)
project(tempod VERSION 0.1.0 LANGUAGES C CXX)

option(TEMPOD_DAEMON "Build all that needs gRPC: the daemon, tempoctl, the demo and most tests" ON)
option(TEMPOD_CUDA "Build the CUDA kernels if nvcc is found" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-sign-compare>")
# g++ 12 sees overlaps that are not there in "text" + std::string.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)

include(cmake/fast_builds.cmake)
include(cmake/cuda.cmake)
include(cmake/sanitizers.cmake)
include(cmake/targets.cmake)
find_package(Threads REQUIRED)
enable_testing()

foreach(folder proto kernels client daemon tests)
  add_subdirectory(${folder})
endforeach()
include(cmake/install.cmake)

describe_targets(${PROJECT_SOURCE_DIR} targets_listing)
file(WRITE ${PROJECT_BINARY_DIR}/targets.txt "${targets_listing}")
