// Faults of what tempod and tempoctl write to. No real disk is filled: /dev/full stands for one
// under the log, and a limit on file size under the others.
#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <sstream>

#include "tests/faults/faults.h"

namespace tempod::faults {
namespace {

bool has(const std::string& text, std::string_view part) { return text.find(part) != text.npos; }

// A reload logs on the listener's thread, a choice on gRPC's, and a new group under the hub's lock.
// Returns how long tables take meanwhile.
Clock::duration make_daemon_log(Deployment& site) {
  site.daemon->signal(SIGHUP);
  const Finished chosen = site.tempoctl({"mode", "on"});
  expect(chosen.status == 0, "tempoctl mode failed: " + chosen.errors);
  const auto start = Clock::now();
  site.any_engine().relaunch();
  return site.await_tables(start);
}

void limit_file_size(const Process& process, rlim_t bytes) {
  rlimit limit{};
  checked(::prlimit(process.pid(), RLIMIT_FSIZE, nullptr, &limit), "prlimit");
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  checked(::prlimit(process.pid(), RLIMIT_FSIZE, &limit, nullptr), "prlimit");
}

// The state file and any draft of it, each with its name.
std::string saved_state(const Deployment& site) {
  std::ostringstream text;
  for (const auto& file : std::filesystem::directory_iterator(site.folder.path(""))) {
    if (!file.path().string().starts_with(site.state_file)) continue;
    text << file.path() << std::ifstream(file.path()).rdbuf();
    text.clear();
  }
  return text.str();
}

}  // namespace

Clock::duration slow_log_reader(Deployment& site) {
  site.log.clog();
  const auto recovery = make_daemon_log(site);
  const bool restarts = site.draw(0, 3) == 0;
  if (restarts) site.end_daemon(SIGTERM);
  site.log.unclog();
  if (!restarts) return recovery;
  const auto start = Clock::now();
  site.start_daemon();
  return std::max(recovery, site.await_tables(start));
}

Clock::duration full_disk_for_log(Deployment& site) {
  const Fd full(checked(::open("/dev/full", O_WRONLY | O_CLOEXEC), "/dev/full"));
  site.end_daemon(SIGTERM);
  const auto start = Clock::now();
  site.start_daemon(full.get());
  const auto started = site.await_tables(start);
  const auto recovery = std::max(started, make_daemon_log(site));
  site.end_daemon(SIGTERM);
  site.start_daemon();
  site.await_tables();
  return recovery;
}

Clock::duration full_disk_for_state(Deployment& site) {
  expect(site.tempoctl({"mode", "on"}).status == 0, "tempoctl mode failed");
  const std::string before = saved_state(site);
  limit_file_size(*site.daemon, site.draw(0, 20));
  const Finished chosen =
      site.tempoctl({"policy", "tempo", "--group", site.any_engine().spec().name});
  const auto recovery = site.await_tables();
  limit_file_size(*site.daemon, RLIM_INFINITY);
  expect(has(chosen.errors, "a restart would lose it"), "tempoctl policy said: " + chosen.errors);
  expect(saved_state(site) == before, "the state file changed, or a draft was left");
  return recovery;
}

Clock::duration full_disk_for_recording(Deployment& site) {
  const std::string file = site.folder.path("recording");
  const int blocks = site.draw(1, 16);
  Process recorder({"/bin/sh", "-c", fmt::format("ulimit -f {} && exec \"$@\" 2>&1", blocks), "sh",
                    program("bin/tempoctl"), "record", file, "--socket", site.socket, "--group",
                    site.any_engine().spec().name});
  const int status = recorder.wait();
  expect(status == 1 && has(recorder.unread(), "steps so far are kept"),
         fmt::format("tempoctl record ended with {}: {}", status, recorder.unread()));
  expect(std::filesystem::file_size(file) >= blocks * 512U, "the recording was not kept");
  std::filesystem::remove(file);
  return site.await_tables();
}

}  // namespace tempod::faults
