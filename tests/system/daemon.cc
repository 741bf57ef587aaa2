#include "tests/system/daemon.h"

#include <catch2/catch.hpp>

#include <csignal>

#include "proto/base/eventually.h"
#include "proto/base/socket_path.h"

namespace tempod {

std::string program(const std::string& name) { return TEMPOD_BINARY_DIR "/" + name; }

void Daemon::start(const std::string& settings) {
  const std::string config = folder.write("tempod.toml", "log_level = 'warning'\n" + settings);
  process.emplace(
      std::vector<std::string>{program("bin/tempod"), "--socket", socket, "--config", config});
  REQUIRE(eventually([this] {
    try {
      return static_cast<bool>(connect_to(socket));
    } catch (const std::system_error&) {
      return false;
    }
  }));
}

void Daemon::kill() {
  process->signal(SIGKILL);
  REQUIRE(process->wait() == 128 + SIGKILL);
  process.reset();
}

Finished Daemon::tempoctl(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program("bin/tempoctl"));
  arguments.insert(arguments.end(), {"--socket", socket});
  return run_process(arguments);
}

Json Daemon::status() const {
  const Finished finished = tempoctl({"status", "--json", "--counts"});
  REQUIRE(finished.errors.empty());
  return Json::parse(finished.output);
}

Json Daemon::group(const std::string& name, const std::string& launch) const {
  const Json groups = status()["groups"];
  for (const Json& group : groups) {
    if (group["name"] == name && group["launch"] == launch) return group;
  }
  return nullptr;
}

void Daemon::switch_to(const std::string& policy, const std::string& group) const {
  std::vector<std::string> arguments{"policy", policy};
  if (!group.empty()) arguments.insert(arguments.end(), {"--group", group});
  REQUIRE(tempoctl(arguments).status == 0);
}

}  // namespace tempod
