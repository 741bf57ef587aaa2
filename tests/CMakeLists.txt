if(NOT TEMPOD_DAEMON)
  return()
endif()

find_package(Catch2 2.13 REQUIRED)
include(Catch)
add_library(test_main STATIC support/test_main.cc)
target_link_libraries(test_main PUBLIC Catch2::Catch2)
target_compile_options(test_main PRIVATE -O0)

tempod_test(model_test unit/model tempod_model)
tempod_test(batch_test unit/batch tempod_batch)

tempod_test(formats_test unit/formats tempod_formats)
tempod_test(replay_test unit/replay tempod_replay)
tempod_test(cli_test cli tempod_cli tempod_formats)
target_compile_definitions(cli_test PRIVATE TEMPOCTL_PATH="$<TARGET_FILE:tempoctl>")
add_dependencies(cli_test tempoctl)

add_executable(paper_sweep bench/paper_sweep.cc)
target_link_libraries(paper_sweep PRIVATE tempod_batch tempod_place tempod_cli Threads::Threads)
set_target_properties(paper_sweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
tempod_test(forecast_test unit/forecast tempod_forecast tempod_place)
target_compile_options(forecast_test PRIVATE -fopenmp-simd)

find_package(fmt REQUIRED)
add_executable(forecast_bench bench/forecast_bench.cc)
target_link_libraries(forecast_bench PRIVATE tempod_forecast tempod_place fmt::fmt)
set_target_properties(forecast_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
