#pragma once

#include <list>
#include <memory>

#include "daemon/server/core/hub.h"
#include "proto/base/fd.h"

namespace tempod::inline server {

// The gRPC services, on TCP and on connections that the listener hands over. gRPC does not say
// which connection a call came by, other than by a descriptor that may since have been reused, so
// each user gets a server of their own. For one thread only.
class GrpcServer {
 public:
  static constexpr std::size_t kMaxUsers = 64;  // who are not operators

  GrpcServer(Hub& hub, const TcpConfig& tcp);
  // Cancels all calls, and waits until they have ended.
  ~GrpcServer();

  // Refuses one user too many.
  void serve(Fd connection, const Caller& caller);

 private:
  struct UsersServer;

  Hub& hub_;
  std::list<UsersServer> servers_;
};

}  // namespace tempod::inline server
