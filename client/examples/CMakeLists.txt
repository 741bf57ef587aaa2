# cmake -S client/examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(tempod_example LANGUAGES C)

find_package(tempod 0.1 REQUIRED)
add_executable(engine engine.c)
target_link_libraries(engine PRIVATE tempod::tempod)
