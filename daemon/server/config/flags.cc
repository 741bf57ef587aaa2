#include "daemon/server/config/flags.h"

#include <algorithm>

#include "daemon/formats/output_file.h"
#include "daemon/formats/profile_json.h"
#include "daemon/server/config/config_file.h"
#include "proto/base/endpoint.h"

namespace tempod::inline server {
namespace {

void check_tcp(const TcpConfig& tcp) {
  if (tcp.listen.empty()) return;
  check_host_and_port(tcp.listen);
  if (tcp.tls.empty()) {
    refuse("TCP needs certificates: give --tls their folder. With --tls off, anyone who reaches ",
           "the port can join and read groups");
  }
  if (tcp.tls != kNoTls) Certificates{tcp.tls};
}

}  // namespace

Config config_for(const Flags& flags) {
  Config config = flags.config.empty() ? Config{} : read_config_file(flags.config);
  if (!flags.socket.empty()) config.socket = flags.socket;
  if (config.socket.empty()) config.socket = default_socket_path();
  if (config.socket.starts_with(kTcpScheme)) refuse("--socket is a path; for TCP, use --listen");
  socket_address(config.socket);
  if (config.access.admits_others() && config.socket.starts_with(default_socket_folder() + "/")) {
    refuse("[access] lists other users, who cannot reach ", config.socket,
           "; set `socket` to a path that they can");
  }
  check_output(config.state);
  if (config.state.empty()) config.state = config.socket + ".state";
  if (!flags.listen.empty()) config.tcp.listen = flags.listen;
  if (!flags.tls.empty()) config.tcp.tls = flags.tls;
  if (!flags.tls.empty() && config.tcp.listen.empty())
    refuse("--tls is for TCP; give --listen too");
  check_tcp(config.tcp);
  if (!flags.metrics.empty()) config.metrics = flags.metrics;
  if (!config.metrics.empty()) check_host_and_port(config.metrics);
  if (!flags.profile.empty()) config.profile = read_profile_file(flags.profile);
  return config;
}

void check_reloadable(const Config& running, const Config& next) {
  for (const auto& [key, same] : {std::pair{"socket", next.socket == running.socket},
                                  {"state", next.state == running.state},
                                  {"solver_threads", next.solver_threads == running.solver_threads},
                                  {"metrics", next.metrics == running.metrics},
                                  {"[tcp]", next.tcp == running.tcp}}) {
    if (!same) refuse(key, " has changed, which takes a restart");
  }
}

}  // namespace tempod::inline server
