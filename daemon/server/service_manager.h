// What tempod tells systemd. Under anything else, these calls do nothing.
#pragma once

#include <spdlog/logger.h>

#include <chrono>
#include <memory>
#include <string_view>

namespace tempod::inline server {

// To standard error. If that is the journal, lines go to it with their level, for `journalctl -p`.
std::shared_ptr<spdlog::logger> make_logger();

class ServiceManager {
 public:
  using Time = std::chrono::steady_clock::time_point;

  ServiceManager();

  // `status` is the line that `systemctl status` shows.
  void ready(std::string_view status) const;
  void reloading() const;
  void stopping() const;

  // Call it from the listener's loop. It pings the watchdog only if the publisher has finished a
  // cycle since the last call, so systemd restarts tempod if either thread stalls.
  void tick(Time last_published);

 private:
  bool watched_;
  Time last_published_;
};

}  // namespace tempod::inline server
