// The loop on tempod's one socket. A connection's first bytes say whether it is a rank that wants
// shared memory, which is served here, or gRPC, which is handed on.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "daemon/server/net/shm_peer.h"

namespace tempod {

class Listener {
 public:
  Listener(Hub& hub, const Fd& socket, std::function<void(Fd)> serve_grpc);

  // Serves until `signals` is readable and `go_on`, which reads it, returns false.
  void run(const Fd& signals, const std::function<bool()>& go_on);

 private:
  struct Connection {
    Clock::time_point greet_by;
    Fd undecided;
    std::unique_ptr<ShmPeer> peer = {};
  };

  void watch(int fd);
  void accept_one();
  bool on_readable(int fd, Connection& connection);
  void close_ungreeted();

  Hub& hub_;
  const Fd& socket_;
  const std::function<void(Fd)> serve_grpc_;
  Fd epoll_;
  std::map<int, Connection> connections_;
};

}  // namespace tempod
