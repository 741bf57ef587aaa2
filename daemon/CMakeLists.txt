find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

tempod_library(tempod_model model)
tempod_library(tempod_batch solver/batch tempod_model)

tempod_library(tempod_cli cli fmt::fmt)
target_link_libraries(tempod_cli PRIVATE CLI11::CLI11)
target_compile_definitions(tempod_cli PRIVATE TEMPOD_VERSION="${PROJECT_VERSION}")

file(GLOB ctl_sources CONFIGURE_DEPENDS ctl/*.cc)
add_executable(tempoctl ${ctl_sources})
target_link_libraries(tempoctl PRIVATE tempod_cli nlohmann_json::nlohmann_json)
