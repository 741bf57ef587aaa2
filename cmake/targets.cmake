# tempod_library(NAME FOLDER [LIBRARY...]): a static library of every .cc file below FOLDER.
function(tempod_library name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# tempod_test(NAME FOLDER [LIBRARY...]): a Catch2 program of every .cc file in FOLDER. Its tests are
# labelled NAME. Those below system/ watch real processes and their deadlines, so they run alone.
function(tempod_test name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_main ${ARGN})
  if(TEMPOD_SANITIZE)
    set(seconds 1800)
  else()
    set(seconds 120)
  endif()
  if(ARGN MATCHES "tempod_(proto|core|recording|metrics)")
    use_precompiled_headers(grpc_test_pch ${name})
  else()
    use_precompiled_headers(plain_test_pch ${name})
  endif()
  string(REGEX MATCH "^system" alone ${folder})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  catch_discover_tests(${name} PROPERTIES TIMEOUT ${seconds} SKIP_REGULAR_EXPRESSION "SKIPPED:"
                       LABELS ${name} RUN_SERIAL $<BOOL:${alone}>)
endfunction()
