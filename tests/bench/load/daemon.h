// A tempod of the benchmark's own, on a scratch socket and a loopback port, and what it uses.
#pragma once

#include <ctime>
#include <string>

#include "daemon/ctl/process/process.h"
#include "daemon/ctl/process/scratch_folder.h"
#include "proto/base/endpoint.h"

namespace tempod::load {

struct DaemonPlan {
  std::string program = "build/bin/tempod";
  bool tls = false;
  std::string config = {};  // lines of its TOML file
};

// Memory includes libraries and shared segments, and a MB is a million bytes.
struct Usage {
  double cpu_seconds = 0;
  double resident_mb = 0;
  double peak_mb = 0;
  int threads = 0;
  int descriptors = 0;
};

// From its status, over all groups.
struct Work {
  double steps_recorded = 0;
  int sample_every = 0;      // the largest
  double modelled_gain = 0;  // the largest
};

class Daemon {
 public:
  // Returns once it answers.
  explicit Daemon(const DaemonPlan& plan);

  Endpoint socket() const { return {folder_.path("socket")}; }
  const Endpoint& tcp() const { return tcp_; }
  Usage usage() const;
  // Asks as `tempoctl top` does, with the model, and on a new connection.
  Work work() const;
  // Reads its metrics, as Prometheus does.
  void scrape() const;

 private:
  ScratchFolder folder_;
  Endpoint tcp_;
  int metrics_port_;
  Process process_;
  std::string proc_;  // its folder in /proc
  clockid_t cpu_clock_{};
};

}  // namespace tempod::load
