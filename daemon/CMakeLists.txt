tempod_library(tempod_model model)
tempod_library(tempod_batch solver/batch tempod_model)
tempod_library(tempod_forecast solver/forecast tempod_batch)
# Its loops vectorise only if the compiler may ignore errno, traps, NaN and -0.
target_compile_options(tempod_forecast PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math
                       -ffinite-math-only -fno-signed-zeros)
tempod_library(tempod_place solver/place tempod_batch)
target_compile_options(tempod_place PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math)

# These need only the standard library, and the GPU benchmarks load them into Python.
foreach(library tempod_model tempod_batch tempod_forecast tempod_place)
  set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${library} PRIVATE -fno-semantic-interposition)
endforeach()

if(NOT TEMPOD_DAEMON)
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
# Debian's CMake files for libzip insist on its command-line tools, which are another package.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

add_compile_definitions(TEMPOD_VERSION="${PROJECT_VERSION}")

tempod_library(tempod_formats formats tempod_model fmt::fmt nlohmann_json::nlohmann_json)
target_link_libraries(tempod_formats PRIVATE yaml-cpp PkgConfig::libzip)
find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(tempod_formats PRIVATE ${CSV_LIBRARY})
embed_texts(tempod_formats shipped_profiles.inc ${PROJECT_SOURCE_DIR}/config/profiles/*.json)
tempod_library(tempod_replay replay tempod_formats tempod_place tempod_forecast Threads::Threads)

tempod_library(tempod_recording recording tempod_replay tempod_proto)

tempod_library(tempod_experiment experiment)

tempod_library(tempod_cli cli fmt::fmt)
target_link_libraries(tempod_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

file(GLOB_RECURSE ctl_sources CONFIGURE_DEPENDS ctl/*.cc)
# These two are libraries, so that tests can link them.
list(FILTER ctl_sources EXCLUDE REGEX "/ctl/(doctor|top)/[^/]*$")
add_executable(tempoctl ${ctl_sources})
target_link_libraries(tempoctl PRIVATE tempod_cli nlohmann_json::nlohmann_json)
target_link_libraries(tempoctl PRIVATE tempod_replay tempod_batch)
target_link_libraries(tempoctl PRIVATE tempod_recording tempod_experiment)
find_package(OpenSSL REQUIRED)
tempod_library(tempod_doctor ctl/doctor tempod_proto fmt::fmt OpenSSL::Crypto)
tempod_library(tempod_top ctl/top tempod_proto tempod_cli)
target_link_libraries(tempoctl PRIVATE tempod_doctor tempod_top)
# Where `tempoctl calibrate` looks for the Python package.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tempod)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/client/python ${PROJECT_BINARY_DIR}/share/tempod/python SYMBOLIC)

find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
# The concurrent core needs only the standard library's threads, and no gRPC server.
tempod_library(tempod_core server/core tempod_recording spdlog::spdlog)
tempod_library(tempod_net server/net tempod_core)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
target_link_libraries(tempod_net PRIVATE ${GRPC_REFLECTION})
add_library(tempod_config STATIC server/config_file.cc server/flags.cc)
target_link_libraries(tempod_config PUBLIC tempod_core PRIVATE tomlplusplus::tomlplusplus)
add_executable(tempod server/main.cc)
target_link_libraries(tempod PRIVATE tempod_cli tempod_config tempod_net)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)
target_sources(tempod PRIVATE server/service_manager.cc)
target_link_libraries(tempod PRIVATE PkgConfig::libsystemd)

find_package(prometheus-cpp REQUIRED)
tempod_library(tempod_metrics server/metrics tempod_proto spdlog::spdlog prometheus-cpp::pull
               civetweb::civetweb-cpp)
target_link_libraries(tempod PRIVATE tempod_metrics)

precompiled_headers(plain_pch HEADERS ${common_headers} LIBRARIES fmt::fmt)
use_precompiled_headers(plain_pch tempod_formats tempod_replay tempod_cli)
precompiled_headers(grpc_pch HEADERS ${common_headers} ${grpc_headers}
                    LIBRARIES spdlog::spdlog PkgConfig::grpc)
use_precompiled_headers(grpc_pch tempod_recording tempoctl tempod_doctor tempod_top tempod_core
                        tempod_net tempod_config tempod_metrics tempod)
