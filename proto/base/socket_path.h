#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "proto/base/error.h"
#include "proto/base/fd.h"

namespace tempod {

inline constexpr const char* kSocketHelp =
    "A Unix socket or tcp://HOST:PORT (default: $TEMPOD_SOCKET, else this user's tempod, else the "
    "system's)";
inline constexpr const char* kSystemSocketFolder = "/run/tempod";
inline constexpr const char* kSocketName = "/tempod.sock";
inline constexpr std::string_view kTcpScheme = "tcp://";

inline std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Not XDG_RUNTIME_DIR: an engine and tempod often run with different environments.
inline std::string default_socket_folder() { return "/tmp/tempod-" + std::to_string(::geteuid()); }

// Where tempod listens. A TCP address in the variable is for clients; tempod may well be started
// from the same shell.
inline std::string default_socket_path() {
  const std::string chosen = from_environment("TEMPOD_SOCKET");
  const bool is_path = !chosen.empty() && !chosen.starts_with(kTcpScheme);
  return is_path ? chosen : default_socket_folder() + kSocketName;
}

inline sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  require_range("the length of the socket's path", static_cast<long long>(path.size()), 1,
                sizeof address.sun_path - 1);
  path.copy(address.sun_path, path.size());
  return address;
}

// Never waits, and nor does the socket that it returns.
inline Fd connect_to(const std::string& path) {
  const sockaddr_un address = socket_address(path);
  Fd socket(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
  const std::string doing = "cannot reach tempod at " + path;
  checked(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          doing);
  return socket;
}

// A killed tempod leaves its socket behind, and anyone can make a folder in /tmp.
inline bool own_tempod_listens_in(const std::string& folder) {
  struct stat found {};
  if (::lstat(folder.c_str(), &found) < 0 || found.st_uid != ::geteuid()) return false;
  try {
    return static_cast<bool>(connect_to(folder + kSocketName));
  } catch (const std::system_error& error) {
    return error.code() == std::errc::resource_unavailable_try_again;  // its backlog is full
  }
}

// Where a client that names no socket goes, for as long as it lives. The system's folder is made at
// boot and outlasts tempod, so a client may start first.
inline std::string find_socket(const std::string& own_folder = default_socket_folder(),
                               const std::string& system_folder = kSystemSocketFolder) {
  const bool installed = ::access(system_folder.c_str(), F_OK) == 0;
  const bool own = !installed || own_tempod_listens_in(own_folder);
  return (own ? own_folder : system_folder) + kSocketName;
}

}  // namespace tempod
