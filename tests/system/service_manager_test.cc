// What tempod tells systemd, heard on a socket that stands in for systemd's.
#include <catch2/catch.hpp>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "proto/base/eventually.h"
#include "proto/base/socket_path.h"
#include "tests/system/daemon.h"

namespace tempod {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using Catch::StartsWith;

constexpr const char* kPing = "WATCHDOG=1";

class Service : public LocalDaemon {
 public:
  explicit Service(const std::string& watchdog = "WATCHDOG_USEC=")
      : LocalDaemon(program("bin/tempod")) {
    const sockaddr_un address = socket_address(folder.path("notify"));
    checked(::bind(manager_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
            "bind");
    spawn({.config = "log_level = 'error'",
           .environment = {"NOTIFY_SOCKET=" + folder.path("notify"), watchdog}});
  }

  // Empty if none comes in time.
  std::string next_message(std::chrono::milliseconds timeout = 20s) const {
    std::array<char, 4096> text{};
    eventually([&] { return ::recv(manager_.get(), text.data(), text.size() - 1, 0) > 0; },
               timeout);
    return text.data();
  }

  pid_t thread_named(const std::string& wanted) const {
    const pid_t pid = listener_pid().value();
    if (wanted.empty()) return pid;
    for (const auto& task :
         std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      if (name == wanted) return std::stoi(task.path().filename());
    }
    return -1;
  }

 private:
  const Fd manager_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
};

// Suspends a single thread, which a signal cannot do.
class Stall {
 public:
  explicit Stall(pid_t thread) : thread_(thread) {
    checked(::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr), "ptrace");
    checked(::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr), "ptrace");
    checked(::waitpid(thread, nullptr, __WALL), "waitpid");
  }
  Stall(const Stall&) = delete;
  ~Stall() { ::ptrace(PTRACE_DETACH, thread_, nullptr, nullptr); }

 private:
  pid_t thread_;
};

TEST_CASE("systemd hears when tempod is ready, reloads and stops") {
  Service service;
  const std::string ready = "READY=1\nSTATUS=Listening on " + service.socket;
  REQUIRE(service.next_message() == ready);
  CHECK(connect_to(service.socket));

  service.folder.write("tempod.toml", "profile = \"none\\nSTOPPING=1\"");
  service.process->signal(SIGHUP);
  CHECK_THAT(service.next_message(), StartsWith("RELOADING=1\nMONOTONIC_USEC="));
  CHECK_THAT(service.next_message(), StartsWith("READY=1\nSTATUS=Kept its old configuration") &&
                                         Contains("none\\x0aSTOPPING=1"));

  service.folder.write("tempod.toml", "log_level = 'error'");
  service.process->signal(SIGHUP);
  CHECK_THAT(service.next_message(), StartsWith("RELOADING=1"));
  CHECK(service.next_message() == ready);

  service.process->signal(SIGTERM);
  CHECK_THAT(service.next_message(), StartsWith("STOPPING=1"));
  CHECK(service.process->wait() == 0);
}

TEST_CASE("the watchdog is fed only while the listener and the publisher both run") {
  const Service service("WATCHDOG_USEC=20000000");
  REQUIRE_THAT(service.next_message(), StartsWith("READY=1"));
  REQUIRE(service.next_message() == kPing);
  {
    const Stall stall(service.thread_named(GENERATE("", "tempod-publish")));
    while (!service.next_message(0s).empty()) {
    }
    // One ping may be on its way, and one more may answer the last round of publishing.
    int pings = 0;
    while (pings <= 2 && service.next_message(2500ms) == kPing) ++pings;
    CHECK(pings <= 2);
  }
  CHECK(service.next_message() == kPing);
}

}  // namespace
}  // namespace tempod
