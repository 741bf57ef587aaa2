// The loop on tempod's one socket. A connection's first bytes say whether it is a rank that wants
// shared memory, which is served here, or gRPC, which is handed on.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "daemon/server/net/grpc_server.h"
#include "daemon/server/net/shm_peer.h"

namespace tempod::inline server {

class Listener {
 public:
  Listener(GroupRegistry& registry, const Fd& socket, GrpcServer& grpc);

  // Serves until `signals` is readable and `go_on`, which reads it, returns false. `on_tick` is
  // called about once a second.
  void run(
      const Fd& signals, const std::function<bool()>& go_on,
      const std::function<void()>& on_tick = [] {});

 private:
  struct Connection {
    Clock::time_point hello_deadline;
    PeerCredentials credentials;
    Caller caller;
    Fd undecided;
    std::unique_ptr<ShmPeer> peer = {};
  };

  void watch(int fd);
  void accept_one();
  void admit(Fd accepted);
  bool on_readable(int fd, Connection& connection);
  void close_demoted();
  void close_without_hello();

  GroupRegistry& registry_;
  const Fd& socket_;
  GrpcServer& grpc_;
  Fd epoll_;
  std::map<int, Connection> connections_;
};

}  // namespace tempod::inline server
