#include "tests/bench/load/daemon.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "proto/grpc/channel.h"
#include "proto/tempod.grpc.pb.h"
#include "tests/support/loopback.h"

namespace tempod::load {
namespace {

std::vector<std::string> words_of(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> words(std::istream_iterator<std::string>(file), {});
  if (words.empty()) refuse("cannot read ", path, "; tempod has ended");
  return words;
}

}  // namespace

Daemon::Daemon(const DaemonOptions& plan)
    : daemon_(plan.program),
      tcp_{"tcp://" + loopback_address(free_port()),
           plan.tls ? make_certificates(daemon_.folder) : std::string(kNoTls)},
      metrics_port_(free_port()) {
  daemon_.launch({.config = "version = 1\nlog_level = 'warning'\n" + plan.config,
                  .flags = {"--listen", tcp_.host_and_port(), "--tls", tcp_.tls, "--metrics",
                            loopback_address(metrics_port_)}});
  const pid_t pid = daemon_.listener_pid().value();
  proc_ = fmt::format("/proc/{}/", pid);
  if (::clock_getcpuclockid(pid, &cpu_clock_) != 0) refuse("tempod has no CPU clock");
  progress();
}

Usage Daemon::usage() const {
  timespec cpu{};
  checked(::clock_gettime(cpu_clock_, &cpu), "cannot read tempod's CPU time");
  const auto status = words_of(proc_ + "status");
  const auto after = [&](const char* key) {
    return std::stoi(status.at(std::ranges::find(status, key) - status.begin() + 1));
  };
  return {.cpu_seconds = static_cast<double>(cpu.tv_sec) + 1e-9 * static_cast<double>(cpu.tv_nsec),
          .resident_mb = after("VmRSS:") * 1024e-6,
          .peak_mb = after("VmHWM:") * 1024e-6,
          .threads = after("Threads:"),
          .descriptors = static_cast<int>(
              std::distance(std::filesystem::directory_iterator(proc_ + "fd"), {}))};
}

void Daemon::scrape() const {
  const Fd socket = tcp_socket();
  const sockaddr_in address = on_loopback(metrics_port_);
  checked(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "cannot reach tempod's metrics");
  const std::string_view request = "GET /metrics HTTP/1.0\r\n\r\n";
  checked(::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL), "send");
  std::string page;
  std::array<char, 1 << 16> part;
  while (const ssize_t size = checked(::read(socket.get(), part.data(), part.size()), "read")) {
    page.append(part.data(), size);
  }
  if (page.find("tempod_") == std::string::npos) refuse("a scrape got no metrics: ", page);
}

Progress Daemon::progress() const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + Process::kTimeout);
  v1::StatusRequest request;
  request.set_with_model(true);
  v1::Status status;
  const grpc::Status answer =
      v1::Control::NewStub(connect_channel(socket()))->GetStatus(&context, request, &status);
  if (!answer.ok()) refuse(explain(answer, socket()));
  Progress progress;
  for (const v1::GroupStatus& group : status.groups()) {
    progress.steps_recorded += group.steps_recorded();
    progress.sample_every = std::max(progress.sample_every, group.sample_every());
    progress.modelled_gain = std::max(progress.modelled_gain, group.modelled_gain());
  }
  return progress;
}

}  // namespace tempod::load
