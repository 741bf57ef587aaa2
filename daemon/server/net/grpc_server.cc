#include "daemon/server/net/grpc_server.h"

#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "daemon/server/net/grpc_peer.h"
#include "daemon/server/net/recorder.h"
#include "proto/common/endpoint.h"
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
      hub_.set_policy(request->group(), parse_choice(request->policy(), parse_policy));
      *reply = hub_.policies();
    });
  }

  grpc::ServerUnaryReactor* GetModes(grpc::CallbackServerContext* context,
                                     const v1::GetModesRequest*, v1::Modes* reply) override {
    return answer(context, [&] { *reply = hub_.modes(); });
  }

  grpc::ServerUnaryReactor* SetMode(grpc::CallbackServerContext* context,
                                    const v1::SetModeRequest* request, v1::Modes* reply) override {
    return answer(context, [&] {
      hub_.set_mode(request->group(), parse_choice(request->mode(), parse_mode));
      *reply = hub_.modes();
    });
  }

  grpc::ServerUnaryReactor* GetSnapshot(grpc::CallbackServerContext* context,
                                        const v1::GroupRequest* request,
                                        v1::Snapshot* reply) override {
    return answer(context, [&] { *reply = hub_.running_group(request->group())->snapshot(); });
  }

  grpc::ServerWriteReactor<v1::Recorded>* Record(grpc::CallbackServerContext*,
                                                 const v1::GroupRequest* request) override {
    return start_recorder(hub_, request->group());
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

std::shared_ptr<grpc::ServerCredentials> credentials_for(const std::string& tls) {
  if (tls == kNoTls) return grpc::InsecureServerCredentials();
  const Certificates files(tls);
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = files.authority;
  options.pem_key_cert_pairs = {{files.key, files.own}};
  return grpc::SslServerCredentials(options);
}

}  // namespace

GrpcServer::GrpcServer(Hub& hub, const TcpConfig& tcp)
    : dispatch_(std::make_unique<DispatchService>(hub)),
      control_(std::make_unique<ControlService>(hub)) {
  grpc::ServerBuilder builder;
  builder.RegisterService(dispatch_.get()).RegisterService(control_.get());
  builder.SetMaxReceiveMessageSize(kMaxGrpcMessageBytes);
  if (!tcp.listen.empty()) {
    // By default two daemons would share the port, and each get some of a group's ranks.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort(tcp.listen, credentials_for(tcp.tls));
  }
  server_ = builder.BuildAndStart();
  if (!server_ && !tcp.listen.empty()) {
    refuse("cannot listen on ", tcp.listen, "; check that the address is this machine's, that the ",
           "port is free, and that tls.key is tls.crt's key");
  }
  if (!tcp.listen.empty()) spdlog::info("listens on {}, with TLS {}", tcp.listen, tcp.tls);
  if (!server_) throw std::runtime_error("cannot start the gRPC server");
}

GrpcServer::~GrpcServer() { server_->Shutdown(std::chrono::system_clock::now()); }

void GrpcServer::serve(Fd connection) {
  grpc::AddInsecureChannelFromFd(server_.get(), connection.release());
}

}  // namespace tempod
