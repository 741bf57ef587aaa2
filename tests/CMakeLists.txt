if(NOT TEMPOD_DAEMON)
  return()
endif()

find_package(Catch2 2.13 REQUIRED)
include(Catch)
add_library(test_main STATIC support/test_main.cc)
target_link_libraries(test_main PUBLIC Catch2::Catch2)
target_compile_options(test_main PRIVATE -O0)

tempod_test(model_test unit/model tempod_model)
