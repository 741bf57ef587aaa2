// Where tempod is: a Unix socket, or a TCP address with its certificates.
#pragma once

#include <charconv>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "proto/base/socket_path.h"

namespace tempod {

inline constexpr std::string_view kNoTls = "off";

inline void check_host_and_port(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const std::string_view digits = address.substr(colon + 1);
  int port = 0;
  const bool whole = std::from_chars(digits.begin(), digits.end(), port).ptr == digits.end();
  if (colon == 0 || colon == address.npos || !whole || port < 1 || port > 65535) {
    refuse("the TCP address \"", address, "\" must be HOST:PORT, such as node0:7433");
  }
}

// The three files of a Kubernetes TLS secret, in PEM.
struct Certificates {
  explicit Certificates(const std::string& folder)
      : authority(read(folder, "ca.crt")),
        own(read(folder, "tls.crt")),
        key(read(folder, "tls.key")) {}

  std::string authority, own, key;

 private:
  static std::string read(const std::string& folder, const char* name) {
    std::ostringstream text;
    text << std::ifstream(folder + "/" + name).rdbuf();
    if (text.view().find("-----BEGIN ") == std::string_view::npos) {
      refuse(folder, "/", name, " is not a readable PEM file; the TLS folder needs ca.crt, ",
             "tls.crt and tls.key");
    }
    return text.str();
  }
};

struct Endpoint {
  std::string address = {};  // a path, or tcp://HOST:PORT
  std::string tls = {};      // for TCP: a folder of Certificates, or kNoTls

  bool is_tcp() const { return address.starts_with(kTcpScheme); }
  std::string host_and_port() const { return address.substr(kTcpScheme.size()); }
};

// Fills what is empty from the environment, and refuses what could never connect.
inline Endpoint complete(Endpoint endpoint) {
  if (endpoint.address.empty()) endpoint.address = from_environment("TEMPOD_SOCKET");
  if (endpoint.address.empty()) endpoint.address = find_socket();
  if (!endpoint.is_tcp()) {
    socket_address(endpoint.address);
    return endpoint;
  }
  check_host_and_port(endpoint.host_and_port());
  if (endpoint.tls.empty()) endpoint.tls = from_environment("TEMPOD_TLS");
  if (endpoint.tls.empty()) {
    refuse("TCP needs certificates; set TEMPOD_TLS to their folder, or to \"off\" if tempod's is");
  }
  if (endpoint.tls != kNoTls) Certificates{endpoint.tls};
  return endpoint;
}

}  // namespace tempod
