file(GLOB headers CONFIGURE_DEPENDS *.h)
add_library(tempod_client_core STATIC client.cc connection.cc direct_tables.cc link.cc probation.cc
            reduction.cc shared_tables.cc shm_transport.cc step_timer.cc table_store.cc ${headers})
target_link_libraries(tempod_client_core PUBLIC tempod_kernels tempod_shm Threads::Threads)
set_target_properties(tempod_client_core PROPERTIES POSITION_INDEPENDENT_CODE ON)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The two libraries share C++ types, so each loads only its own release's.
set(grpc_module libtempod_grpc-${PROJECT_VERSION})

add_library(tempod_client SHARED c_api.cc grpc_loader.cc)
target_include_directories(tempod_client INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(tempod_client PRIVATE TEMPOD_GRPC_MODULE="${grpc_module}.so"
                           TEMPOD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tempod_client PRIVATE tempod_client_core ${CMAKE_DL_LIBS})
target_link_options(tempod_client PRIVATE LINKER:--version-script=${exports})
set_target_properties(tempod_client PROPERTIES OUTPUT_NAME tempod SOVERSION 1 LINK_DEPENDS ${exports})

if(TEMPOD_DAEMON)
  # It uses Python's stable ABI, so any release's headers will do.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(python REQUIRED python3>=3.10)
  add_library(step_calls MODULE python/step_calls.c)
  target_link_libraries(step_calls PRIVATE tempod_base)
  target_include_directories(step_calls SYSTEM PRIVATE ${python_INCLUDE_DIRS})
  set_target_properties(step_calls PROPERTIES PREFIX "" SUFFIX .abi3.so)
  add_dependencies(tempod_client step_calls)

  add_library(tempod_grpc MODULE grpc_transport.cc)
  target_link_libraries(tempod_grpc PRIVATE tempod_client_core tempod_proto_lite)
  target_link_options(tempod_grpc PRIVATE LINKER:--version-script=${exports})
  set_target_properties(tempod_grpc PROPERTIES PREFIX "" OUTPUT_NAME ${grpc_module})
endif()
