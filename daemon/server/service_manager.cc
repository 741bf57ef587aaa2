#include "daemon/server/service_manager.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <utility>

#include "proto/base/printable.h"
#include "proto/base/socket_path.h"

namespace tempod::inline server {

std::shared_ptr<spdlog::logger> make_logger() {
  // The variable alone would not do: a shell inherits it, and may send standard error elsewhere.
  struct stat errors {};
  ::fstat(STDERR_FILENO, &errors);
  const bool to_journal =
      from_environment("JOURNAL_STREAM") == fmt::format("{}:{}", errors.st_dev, errors.st_ino);
  return to_journal ? spdlog::systemd_logger_mt("tempod") : spdlog::stderr_color_mt("tempod");
}

ServiceManager::ServiceManager() : watched_(sd_watchdog_enabled(0, nullptr) > 0) {}

void ServiceManager::ready(std::string_view status) const {
  // A line break in the status would start another message.
  sd_notifyf(0, "READY=1\nSTATUS=%s", printable(status).c_str());
}

void ServiceManager::reloading() const {
  // Type=notify-reload, from systemd 253 on, wants the time.
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::steady_clock::now().time_since_epoch());
  sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%lld", static_cast<long long>(now.count()));
}

void ServiceManager::stopping() const { sd_notify(0, "STOPPING=1\nSTATUS=Stopping"); }

void ServiceManager::tick(Time last_published) {
  const bool advanced = std::exchange(last_published_, last_published) != last_published;
  if (watched_ && advanced) sd_notify(0, "WATCHDOG=1");
}

}  // namespace tempod::inline server
