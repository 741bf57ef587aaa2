#include <spdlog/sinks/stdout_color_sinks.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>

#include "daemon/cli/command_line.h"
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

int serve(const std::string& config_path, std::string socket_path) {
  const Config config = config_path.empty() ? Config{} : read_config_file(config_path);
  if (socket_path.empty()) socket_path = config.socket;
  if (socket_path.empty()) socket_path = default_socket_path();
  spdlog::set_default_logger(spdlog::stderr_color_mt("tempod"));
  spdlog::set_level(spdlog::level::from_str(config.log_level));
  raise_file_limit();

  const Fd stop = stop_signals();
  const SocketFile socket_file(socket_path);
  Hub hub(config);
  GrpcServer grpc_server(hub);
  Listener listener(hub, socket_file.socket(),
                    [&](Fd connection) { grpc_server.serve(std::move(connection)); });
  spdlog::info("version {} listens on {}, with policy {}", TEMPOD_VERSION, socket_path,
               name_of(config.policy));
  listener.run(stop);
  spdlog::info("stopping; engines go back to their own split");
  return 0;
}

}  // namespace
}  // namespace tempod

int main(int argc, char** argv) {
  std::string config;
  std::string socket;
  return tempod::run_command_line(
      {.name = "tempod",
       .summary = "Keeps MoE engines' replica dispatch tables fresh, so that GPUs finish together.",
       .example = "tempod --config tempod.toml",
       .options = {{"--config", "A TOML file; none is needed", &config},
                   {"--socket", tempod::kSocketHelp, &socket}},
       .run = [&] { return tempod::serve(config, socket); }},
      argc, argv);
}
