# The wheel takes the component `runtime`. The folders' names are fixed, because the programs find
# the libraries and the calibrator relative to themselves.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)

install(TARGETS tempod_client EXPORT tempod
        LIBRARY DESTINATION lib NAMELINK_COMPONENT development
        INCLUDES DESTINATION include)
install(FILES proto/tempod.proto config/tempod.toml DESTINATION share/tempod)
if(TEMPOD_DAEMON)
  set_target_properties(tempod-demo PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS tempod tempoctl tempod-demo tempod_grpc step_calls
          RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
  # For `tempoctl calibrate`. In the wheel, the prefix is the package itself.
  install(DIRECTORY client/python/tempod DESTINATION share/tempod/python COMPONENT python
          PATTERN __pycache__ EXCLUDE)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(DIRECTORY client/include/ DESTINATION include)

set_target_properties(tempod_client PROPERTIES EXPORT_NAME tempod)
install(EXPORT tempod NAMESPACE tempod:: FILE tempod-config.cmake DESTINATION lib/cmake/tempod)
write_basic_package_version_file(tempod-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tempod-config-version.cmake DESTINATION lib/cmake/tempod)

configure_file(cmake/tempod.pc.in tempod.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tempod.pc DESTINATION lib/pkgconfig)
