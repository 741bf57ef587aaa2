set(TEMPOD_SANITIZE "" CACHE STRING "address (with UBSan), thread, or fuzz (address, with libFuzzer)")
if(NOT TEMPOD_SANITIZE)
  return()
endif()

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
if(TEMPOD_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
  # g++ warns that it does not model fences. Ours order only atomics, which cannot race.
  add_compile_options(-O0 -Wno-tsan)
elseif(TEMPOD_SANITIZE STREQUAL address)
  add_compile_options(-O0)
elseif(TEMPOD_SANITIZE STREQUAL fuzz)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link)
else()
  message(FATAL_ERROR "TEMPOD_SANITIZE must be address, thread or fuzz")
endif()
add_compile_options(${sanitizers} -g1 -D_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})

# Optimising instrumented code is slow, and pays only where the tests spend their time.
function(optimise_the_arithmetic)
  foreach(library tempod_model tempod_math tempod_batch tempod_forecast tempod_place tempod_fit
          tempod_workloads tempod_replay tempod_kernels)
    target_compile_options(${library} PRIVATE -O1)
  endforeach()
endfunction()
cmake_language(DEFER CALL optimise_the_arithmetic)
