#include <catch2/catch.hpp>

#include "proto/base/socket_path.h"
#include "tests/system/daemon.h"

namespace tempod {
namespace {

std::string folder_of(const std::string& file) { return std::filesystem::path(file).parent_path(); }

TEST_CASE("a client that names no socket goes to its user's tempod, else to the system's") {
  Daemon own;
  const std::string own_folder = folder_of(own.socket);
  const ScratchFolder run;
  const std::string system_folder = run.path("tempod");

  SECTION("without the package, it waits for its user's") {
    own.kill();
    CHECK(find_socket(own_folder, system_folder) == own.socket);
  }
  SECTION("with the package") {
    std::filesystem::create_directory(system_folder);
    const std::string system_socket = system_folder + "/tempod.sock";
    CHECK(find_socket(own_folder, system_folder) == own.socket);
    CHECK(find_socket(run.path("never-made"), system_folder) == system_socket);

    if (::geteuid() == 0) {
      REQUIRE(::chown(own_folder.c_str(), 1, 1) == 0);
      CHECK(find_socket(own_folder, system_folder) == system_socket);
      REQUIRE(::chown(own_folder.c_str(), 0, 0) == 0);
    }

    own.kill();
    REQUIRE(std::filesystem::is_socket(own.socket));
    CHECK(find_socket(own_folder, system_folder) == system_socket);
  }
}

}  // namespace
}  // namespace tempod
