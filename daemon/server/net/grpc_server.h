#pragma once

#include <memory>

#include "daemon/server/core/hub.h"
#include "proto/common/fd.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace tempod {

// The Dispatch and Control services, on TCP and on connections that the listener hands over.
class GrpcServer {
 public:
  GrpcServer(Hub& hub, const TcpConfig& tcp);
  // Cancels all calls, and waits until they have ended.
  ~GrpcServer();

  void serve(Fd connection);

 private:
  std::unique_ptr<grpc::Service> dispatch_;
  std::unique_ptr<grpc::Service> control_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace tempod
