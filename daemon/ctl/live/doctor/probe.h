// All that `tempoctl doctor` learns from the machine. It changes nothing.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proto/tempod.pb.h"

namespace tempod::inline ctl {

enum class Reachability {
  kAnswered,
  kBadAddress,  // or TLS files that cannot be read
  kMissing,
  kNotASocket,
  kStale,
  kForbidden,
  kNoAnswer
};

struct CertificateLife {
  std::string file;
  double days_to_start = 0;  // from now; negative for the past
  double days_to_end = 0;
};

struct Probe {
  std::string address;
  bool from_variable = false;  // TEMPOD_SOCKET gave it
  Reachability reach = Reachability::kAnswered;
  std::string error;                          // why it was not reached
  std::string other_socket;                   // one at a default path, if `address` is elsewhere
  std::vector<CertificateLife> certificates;  // the caller's, for TCP
  std::string own_version;                    // tempoctl's
  v1::Status status;
};

// An empty `socket` means the default. `ask` gets the status from there, or throws.
Probe probe_tempod(const std::string& socket, const std::function<v1::Status()>& ask);

}  // namespace tempod::inline ctl
