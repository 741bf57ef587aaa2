// A real tempod and one engine process for each rank, steered as an operator would: by tempoctl.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "daemon/cli/process.h"
#include "daemon/cli/scratch_folder.h"
#include "daemon/model/policy.h"
#include "daemon/replay/scenario.h"

namespace tempod {

class Deployment {
 public:
  // `flags` are the demo's own, from which each engine makes the same scenario.
  Deployment(const Scenario& scenario, const std::vector<std::string>& flags);

  const std::string& device() const { return device_; }
  // Plays a batch on all ranks. Returns the modelled makespan of the slots that the kernels
  // picked, as a mean over the layers.
  double play(int batch);
  // Returns once every rank holds the new policy's tables.
  void switch_to(Policy policy);
  // What `tempoctl ARGUMENTS` prints.
  std::string tempoctl(std::vector<std::string> arguments) const;
  // Throws unless every process exits cleanly.
  void stop();

 private:
  void await_steps() const;
  nlohmann::json await_group(const char* what,
                             const std::function<bool(const nlohmann::json&)>& is) const;

  const Scenario& scenario_;
  const ScratchFolder folder_;
  const std::string socket_;
  Process daemon_;
  std::list<Process> engines_;
  std::string device_;
  int steps_ = 0;
};

}  // namespace tempod
