# What pip builds. It goes through the Makefile, which installs the missing Debian packages, builds
# no tests and reuses whatever is already compiled.
cmake_minimum_required(VERSION 3.25)
project(tempod_wheel LANGUAGES NONE)

file(REAL_PATH ${PROJECT_SOURCE_DIR}/../.. root)
set(TEMPOD_BUILD ${root}/build CACHE PATH "The product's build folder")

find_program(GNU_MAKE NAMES gmake make)
if(NOT GNU_MAKE)
  message(FATAL_ERROR "Building tempod needs make. As root, run: apt-get install make")
endif()
add_custom_target(product ALL COMMAND ${GNU_MAKE} -C ${root} BUILD=${TEMPOD_BUILD} USES_TERMINAL
                  VERBATIM)

install(CODE "
  execute_process(COMMAND \"${CMAKE_COMMAND}\" --install \"${TEMPOD_BUILD}\" --strip
                  --component runtime --prefix \"\${CMAKE_INSTALL_PREFIX}\"
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND \"${Python_EXECUTABLE}\" -B \"${PROJECT_SOURCE_DIR}/bundle.py\"
                  \"\${CMAKE_INSTALL_PREFIX}\" \"${TEMPOD_BUILD}\"
                  COMMAND_ERROR_IS_FATAL ANY)")
