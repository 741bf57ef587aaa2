#include "tests/bench/load/daemon.h"

#include <fmt/core.h>
#include <netinet/in.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "proto/base/eventually.h"
#include "proto/grpc/channel.h"
#include "proto/tempod.grpc.pb.h"

namespace tempod::load {
namespace {

Fd tcp_socket() { return Fd(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")); }

sockaddr_in on_loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

int free_port() {
  const Fd socket = tcp_socket();
  sockaddr_in address = on_loopback(0);
  socklen_t size = sizeof address;
  checked(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

std::string make_certificates(const ScratchFolder& folder) {
  const Finished made = run_process(
      {"/usr/bin/openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
       "-nodes", "-subj", "/CN=tempod", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
       folder.path("tls.key"), "-out", folder.path("tls.crt")});
  if (made.status != 0) refuse("openssl made no certificate: ", made.errors);
  std::filesystem::copy(folder.path("tls.crt"), folder.path("ca.crt"));
  return folder.path(".");
}

std::optional<pid_t> listener_of(const std::string& path) {
  try {
    ucred peer{};
    socklen_t size = sizeof peer;
    checked(::getsockopt(connect_to(path).get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), path);
    return peer.pid;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::vector<std::string> words_of(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> words(std::istream_iterator<std::string>(file), {});
  if (words.empty()) refuse("cannot read ", path, "; tempod has ended");
  return words;
}

}  // namespace

Daemon::Daemon(const DaemonPlan& plan)
    : tcp_{fmt::format("tcp://127.0.0.1:{}", free_port()),
           plan.tls ? make_certificates(folder_) : std::string(kNoTls)},
      metrics_port_(free_port()),
      process_(
          {plan.program, "--socket", socket().address, "--listen", tcp_.host_and_port(), "--tls",
           tcp_.tls, "--metrics", fmt::format("127.0.0.1:{}", metrics_port_), "--config",
           folder_.write("tempod.toml", "version = 1\nlog_level = 'warning'\n" + plan.config)}) {
  std::optional<pid_t> pid;
  if (!eventually([&] { return (pid = listener_of(socket().address)).has_value(); })) {
    refuse(plan.program, " does not start");
  }
  proc_ = fmt::format("/proc/{}/", *pid);
  if (::clock_getcpuclockid(*pid, &cpu_clock_) != 0) refuse("tempod has no CPU clock");
  work();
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

Work Daemon::work() const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + Process::kPatience);
  v1::StatusRequest request;
  request.set_with_model(true);
  v1::Status status;
  const grpc::Status answer =
      v1::Control::NewStub(connect_channel(socket()))->GetStatus(&context, request, &status);
  if (!answer.ok()) refuse(explain(answer, socket()));
  Work work;
  for (const v1::GroupStatus& group : status.groups()) {
    work.steps_recorded += group.steps_recorded();
    work.sample_every = std::max(work.sample_every, group.sample_every());
    work.modelled_gain = std::max(work.modelled_gain, group.modelled_gain());
  }
  return work;
}

}  // namespace tempod::load
