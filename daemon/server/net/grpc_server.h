#pragma once

#include <list>
#include <memory>

#include "daemon/server/core/registry.h"
#include "daemon/server/net/peer_credentials.h"
#include "proto/base/fd.h"

namespace tempod::inline server {

// The gRPC services, on TCP and on connections that the listener hands over. gRPC does not say
// which connection a call came by, other than by a descriptor that may since have been reused, so
// each user gets a server of their own. For one thread only.
class GrpcServer {
 public:
  static constexpr std::size_t kMaxUsers = 64;  // connected at once, who are not operators

  GrpcServer(GroupRegistry& registry, const TcpConfig& tcp);
  // Cancels all calls, and waits until they have ended.
  ~GrpcServer();

  // Refuses one user too many.
  void serve(Fd connection, const PeerCredentials& peer);
  // Closes the connections of users whose role is lower than when they connected.
  void close_demoted();

 private:
  struct PerUserServer;

  GroupRegistry& registry_;
  std::list<PerUserServer> servers_;
};

}  // namespace tempod::inline server
