#include "daemon/server/net/grpc_server.h"

#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "daemon/server/net/grpc_peer.h"
#include "proto/grpc/convert.h"
#include "proto/tempod.grpc.pb.h"

namespace tempod {
namespace {

class DispatchService final : public v1::Dispatch::CallbackService {
 public:
  explicit DispatchService(Hub& hub) : hub_(hub) {}

  AttachReactor* Attach(grpc::CallbackServerContext* context) override {
    return start_grpc_peer(hub_, *context);
  }

 private:
  Hub& hub_;
};

class ControlService final : public v1::Control::CallbackService {
 public:
  explicit ControlService(Hub& hub) : hub_(hub) {}

  grpc::ServerUnaryReactor* GetStatus(grpc::CallbackServerContext* context,
                                      const v1::StatusRequest* request,
                                      v1::Status* reply) override {
    return answer(context, [&] { *reply = hub_.status(request->with_counts()); });
  }

  grpc::ServerUnaryReactor* GetPolicies(grpc::CallbackServerContext* context,
                                        const v1::GetPoliciesRequest*,
                                        v1::Policies* reply) override {
    return answer(context, [&] { *reply = hub_.policies(); });
  }

  grpc::ServerUnaryReactor* SetPolicy(grpc::CallbackServerContext* context,
                                      const v1::SetPolicyRequest* request,
                                      v1::Policies* reply) override {
    return answer(context, [&] {
      hub_.set_policy(request->group(), parse_policy(request->policy()));
      *reply = hub_.policies();
    });
  }

 private:
  template <typename Work>
  static grpc::ServerUnaryReactor* answer(grpc::CallbackServerContext* context, Work work) {
    grpc::Status status;
    try {
      work();
    } catch (const InputError& error) {
      status = {grpc::INVALID_ARGUMENT, error.what()};
    }
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(status);
    return reactor;
  }

  Hub& hub_;
};

}  // namespace

GrpcServer::GrpcServer(Hub& hub)
    : dispatch_(std::make_unique<DispatchService>(hub)),
      control_(std::make_unique<ControlService>(hub)) {
  grpc::ServerBuilder builder;
  builder.RegisterService(dispatch_.get()).RegisterService(control_.get());
  builder.SetMaxReceiveMessageSize(kMaxGrpcMessageBytes);
  server_ = builder.BuildAndStart();
  if (!server_) throw std::runtime_error("cannot start the gRPC server");
}

GrpcServer::~GrpcServer() { server_->Shutdown(std::chrono::system_clock::now()); }

void GrpcServer::serve(Fd connection) {
  grpc::AddInsecureChannelFromFd(server_.get(), connection.release());
}

}  // namespace tempod
