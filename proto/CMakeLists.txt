# Includes start at the top of the tree, and every part builds on this one.
tempod_library(tempod_base base)
target_include_directories(tempod_base INTERFACE ${PROJECT_SOURCE_DIR})
tempod_library(tempod_rules rules tempod_base)
tempod_library(tempod_shm shm tempod_rules)

if(NOT TEMPOD_DAEMON)
  return()
endif()

# pkg-config, because Debian's CMake files for gRPC insist on plugins for other languages.
find_package(PkgConfig REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# It compiles against either of the two libraries below.
tempod_library(tempod_grpc_glue grpc tempod_rules)

function(proto_library name protoc_options)
  set(root ${PROJECT_BINARY_DIR}/generated/${name})
  set(stem ${root}/proto/tempod)
  file(MAKE_DIRECTORY ${root})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
    COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out=${protoc_options}${root} --grpc_out=${root}
            --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${CMAKE_CURRENT_SOURCE_DIR}/tempod.proto
    DEPENDS tempod.proto
    VERBATIM)
  add_library(${name} STATIC ${stem}.pb.cc ${stem}.grpc.pb.cc)
  target_include_directories(${name} SYSTEM PUBLIC ${root})
  target_link_libraries(${name} PUBLIC tempod_grpc_glue PkgConfig::grpc)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()

proto_library(tempod_proto "")
# For the client. It registers no descriptors, which would abort a host program that has them too.
proto_library(tempod_proto_lite lite:)
