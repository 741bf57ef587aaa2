# pkg-config, because Debian's CMake files for gRPC insist on plugins for other languages.
find_package(PkgConfig REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(generated_root ${PROJECT_BINARY_DIR}/generated)
set(stem ${generated_root}/proto/tempod)
file(MAKE_DIRECTORY ${generated_root})
add_custom_command(
  OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
  COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated_root} --grpc_out ${generated_root}
          --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${CMAKE_CURRENT_SOURCE_DIR}/tempod.proto
  DEPENDS tempod.proto
  VERBATIM)

add_library(tempod_proto STATIC ${stem}.pb.cc ${stem}.grpc.pb.cc)
target_include_directories(tempod_proto SYSTEM PUBLIC ${generated_root})
target_link_libraries(tempod_proto PUBLIC PkgConfig::grpc)
set_target_properties(tempod_proto PROPERTIES POSITION_INDEPENDENT_CODE ON)
