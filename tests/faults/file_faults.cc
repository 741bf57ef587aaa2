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
Clock::duration make_daemon_log(Deployment& deployment) {
  deployment.daemon.process->signal(SIGHUP);
  const Finished chosen = deployment.daemon.tempoctl({"mode", "on"});
  expect(chosen.status == 0, "tempoctl mode failed: " + chosen.errors);
  const auto start = Clock::now();
  deployment.any_engine().relaunch();
  return deployment.await_tables(start);
}

void limit_file_size(const Process& process, rlim_t bytes) {
  rlimit limit{};
  checked(::prlimit(process.pid(), RLIMIT_FSIZE, nullptr, &limit), "prlimit");
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  checked(::prlimit(process.pid(), RLIMIT_FSIZE, &limit, nullptr), "prlimit");
}

// The state file and any draft of it, each with its name.
std::string saved_state(const Deployment& deployment) {
  std::ostringstream text;
  for (const auto& file : std::filesystem::directory_iterator(deployment.daemon.folder.path(""))) {
    if (!file.path().string().starts_with(deployment.state_file)) continue;
    text << file.path() << std::ifstream(file.path()).rdbuf();
    text.clear();
  }
  return text.str();
}

}  // namespace

Clock::duration slow_log_reader(Deployment& deployment) {
  deployment.log.fill_up();
  const auto recovery = make_daemon_log(deployment);
  const bool restarts = deployment.draw(0, 3) == 0;
  if (restarts) deployment.end_daemon(SIGTERM);
  deployment.log.resume_reading();
  if (!restarts) return recovery;
  const auto start = Clock::now();
  deployment.start_daemon();
  return std::max(recovery, deployment.await_tables(start));
}

Clock::duration full_disk_for_log(Deployment& deployment) {
  const Fd full(checked(::open("/dev/full", O_WRONLY | O_CLOEXEC), "/dev/full"));
  deployment.end_daemon(SIGTERM);
  const auto start = Clock::now();
  deployment.start_daemon(full.get());
  const auto started = deployment.await_tables(start);
  const auto recovery = std::max(started, make_daemon_log(deployment));
  deployment.end_daemon(SIGTERM);
  deployment.start_daemon();
  deployment.await_tables();
  return recovery;
}

Clock::duration full_disk_for_state(Deployment& deployment) {
  expect(deployment.daemon.tempoctl({"mode", "on"}).status == 0, "tempoctl mode failed");
  const std::string before = saved_state(deployment);
  limit_file_size(*deployment.daemon.process, deployment.draw(0, 20));
  const std::string group = deployment.any_engine().spec().name;
  const Finished chosen = deployment.daemon.tempoctl({"policy", "tempo", "--group", group});
  const auto recovery = deployment.await_tables();
  limit_file_size(*deployment.daemon.process, RLIM_INFINITY);
  expect(has(chosen.errors, "a restart would lose it"), "tempoctl policy said: " + chosen.errors);
  expect(saved_state(deployment) == before, "the state file changed, or a draft was left");
  // Later faults need same-step dispatch.
  expect(deployment.daemon.tempoctl({"policy", "default", "--group", group}).status == 0,
         "tempoctl policy default failed");
  return recovery;
}

Clock::duration full_disk_for_recording(Deployment& deployment) {
  const std::string file = deployment.daemon.folder.path("recording");
  const int blocks = deployment.draw(1, 16);
  Process recorder({"/bin/sh", "-c", fmt::format("ulimit -f {} && exec \"$@\" 2>&1", blocks), "sh",
                    program("bin/tempoctl"), "record", file, "--socket", deployment.daemon.socket,
                    "--group", deployment.any_engine().spec().name});
  const int status = recorder.wait();
  expect(status == 1 && has(recorder.unread(), "steps so far are kept"),
         fmt::format("tempoctl record ended with {}: {}", status, recorder.unread()));
  expect(std::filesystem::file_size(file) >= blocks * 512U, "the recording was not kept");
  std::filesystem::remove(file);
  return deployment.await_tables();
}

}  // namespace tempod::faults
