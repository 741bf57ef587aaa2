#include <spdlog/sinks/stdout_color_sinks.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>

#include "daemon/cli/command_line.h"
#include "daemon/formats/profile_json.h"
#include "daemon/formats/shipped_profiles.h"
#include "daemon/server/config_file.h"
#include "daemon/server/net/grpc_server.h"
#include "daemon/server/net/listener.h"
#include "daemon/server/net/socket_file.h"
#include "proto/common/socket_path.h"

namespace tempod {
namespace {

// Call it before any thread starts, so that all inherit the mask.
Fd stop_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Fd(checked(::signalfd(-1, &signals, SFD_CLOEXEC), "signalfd"));
}

// Each rank holds a connection, and the usual soft limit is 1,024.
void raise_file_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

struct Flags {
  std::string config;
  std::string socket;
  std::string listen;
  std::string tls;
  std::string profile;
};

Config config_for(const Flags& flags) {
  Config config = flags.config.empty() ? Config{} : read_config_file(flags.config);
  if (!flags.socket.empty()) config.socket = flags.socket;
  if (config.socket.empty()) config.socket = default_socket_path();
  if (config.socket.starts_with(kTcpScheme)) refuse("--socket is a path; for TCP, use --listen");
  if (!flags.listen.empty()) config.tcp.listen = flags.listen;
  if (!flags.tls.empty()) config.tcp.tls = flags.tls;
  if (!flags.profile.empty()) config.profile = read_profile_file(flags.profile);
  std::ranges::copy(shipped_profiles(), std::back_inserter(config.known_profiles));
  return config;
}

int serve(const Config& config) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("tempod"));
  spdlog::set_level(spdlog::level::from_str(config.log_level));
  raise_file_limit();

  const Fd stop = stop_signals();
  const SocketFile socket_file(config.socket);
  Hub hub(config);
  GrpcServer grpc_server(hub, config.tcp);
  Listener listener(hub, socket_file.socket(),
                    [&](Fd connection) { grpc_server.serve(std::move(connection)); });
  spdlog::info("version {} listens on {}, with policy {}", TEMPOD_VERSION, config.socket,
               name_of(config.policy));
  listener.run(stop);
  spdlog::info("stopping; engines go back to their own split");
  return 0;
}

}  // namespace
}  // namespace tempod

int main(int argc, char** argv) {
  tempod::Flags flags;
  return tempod::run_command_line(
      {.name = "tempod",
       .summary = "Keeps MoE engines' replica dispatch tables fresh, so that GPUs finish together.",
       .example = "tempod --config tempod.toml",
       .options = {{"--config", "A TOML file; none is needed", &flags.config},
                   {"--socket",
                    "The Unix socket (default: $TEMPOD_SOCKET, else /tmp/tempod-UID/tempod.sock)",
                    &flags.socket},
                   {"--listen", "Serve TCP too, at HOST:PORT", &flags.listen},
                   {"--tls", "For TCP: a folder with ca.crt, tls.crt and tls.key, or \"off\"",
                    &flags.tls},
                   {"--profile", "A cost profile, in place of the one that tempod would match",
                    &flags.profile}},
       .run = [&] { return tempod::serve(tempod::config_for(flags)); }},
      argc, argv);
}
