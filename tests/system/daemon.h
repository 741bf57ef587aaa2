// A real tempod on a socket of its own, seen through the real tempoctl.
#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <vector>

#include "daemon/ctl/process/process.h"
#include "daemon/ctl/process/scratch_folder.h"

namespace tempod {

using Json = nlohmann::json;

std::string program(const std::string& name);

class Daemon {
 public:
  Daemon() { start(); }

  // Returns once it accepts connections.
  void start(const std::string& settings = "");
  void kill();

  Finished tempoctl(std::vector<std::string> arguments) const;
  Json status() const;
  // Null if tempod has no such group.
  Json group(const std::string& name, const std::string& launch) const;
  void switch_to(const std::string& policy, const std::string& group = "") const;

  const ScratchFolder folder;
  const std::string socket = folder.path("tempod.sock");
  std::optional<Process> process;
};

}  // namespace tempod
