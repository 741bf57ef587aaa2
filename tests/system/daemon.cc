#include "tests/system/daemon.h"

#include <catch2/catch.hpp>

#include <csignal>

namespace tempod {

void Daemon::start(const std::string& settings) {
  launch({.config = "log_level = 'warning'\n" + settings});
}

void Daemon::kill() { REQUIRE(stop(SIGKILL) == 128 + SIGKILL); }

Json Daemon::status() const {
  const Finished finished = tempoctl({"status", "--json", "--counts"});
  REQUIRE(finished.errors.empty());
  return Json::parse(finished.output);
}

Json Daemon::group(const std::string& name, const std::string& launch_id) const {
  const Json groups = status()["groups"];
  for (const Json& group : groups) {
    if (group["name"] == name && group["launch"] == launch_id) return group;
  }
  return nullptr;
}

void Daemon::switch_to(const std::string& policy, const std::string& group) const {
  std::vector<std::string> arguments{"policy", policy};
  if (!group.empty()) arguments.insert(arguments.end(), {"--group", group});
  REQUIRE(tempoctl(arguments).status == 0);
}

}  // namespace tempod
