# A compiler cache, and precompiled headers of the libraries that take longest to parse.
find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, all checkouts share one cache. Precompiled headers need the sloppiness.
  set(launcher ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_INODECACHE=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime ${CCACHE})
  foreach(language C CXX CUDA)
    set(CMAKE_${language}_COMPILER_LAUNCHER ${launcher})
  endforeach()
endif()

set(common_headers <algorithm> <array> <chrono> <cmath> <filesystem> <fstream> <functional>
    <iostream> <map> <memory> <mutex> <numeric> <optional> <random> <set> <span> <sstream> <string>
    <thread> <variant> <vector> <fmt/format.h> <nlohmann/json.hpp>)
set(grpc_headers <google/protobuf/map_field_inl.h> <google/protobuf/message.h> <grpcpp/grpcpp.h>
    <spdlog/spdlog.h>)

# precompiled_headers(NAME HEADERS header... LIBRARIES library... [OPTIONS option...])
function(precompiled_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LIBRARIES;OPTIONS")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  # Through a precompiled header, g++ 12 sees more overflows that are not there in std::string.
  target_compile_options(${name} PRIVATE ${arg_OPTIONS}
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow;-Wno-array-bounds>")
endfunction()

# use_precompiled_headers(NAME TARGET...). They are valid only under the flags that made them.
function(use_precompiled_headers name)
  if(TEMPOD_SANITIZE)
    return()
  endif()
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM ${name})
    target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>)
    target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:${name},COMPILE_OPTIONS>)
  endforeach()
endfunction()
