#pragma once

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>

#include "proto/base/endpoint.h"
#include "proto/grpc/convert.h"

namespace tempod {

// Both ends use a fixed window for flow control. gRPC's pings to measure one would be half of
// what an idle rank costs tempod.
inline constexpr int kGrpcWindowBytes = 1 << 20;

// A channel for one connection. Callers make a new one for each attempt, so gRPC's own back-off,
// which grows to minutes, never applies, and renewed certificates are taken up.
inline std::shared_ptr<grpc::Channel> connect_channel(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kGrpcWindowBytes);
  if (!endpoint.is_tcp()) {
    // By descriptor, so that a path needs no escaping.
    return grpc::CreateCustomInsecureChannelFromFd("tempod", connect_to(endpoint.address).release(),
                                                   arguments);
  }
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Engines often have a proxy set for downloading models.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  auto credentials = grpc::InsecureChannelCredentials();
  if (endpoint.tls != kNoTls) {
    const Certificates files(endpoint.tls);
    credentials = grpc::SslCredentials({files.authority, files.key, files.own});
  }
  return grpc::CreateCustomChannel("dns:///" + endpoint.host_and_port(), credentials, arguments);
}

// Why a call to `endpoint` failed, in words.
inline std::string explain(const grpc::Status& status, const Endpoint& endpoint) {
  for (const grpc::StatusCode refusal :
       {grpc::INVALID_ARGUMENT, grpc::ABORTED, grpc::PERMISSION_DENIED, grpc::RESOURCE_EXHAUSTED}) {
    if (status.error_code() == refusal) return status.error_message();
  }
  return "tempod at " + endpoint.address + " does not answer (" + status.error_message() + ")" +
         (endpoint.is_tcp() ? "; check its --listen, and that both sides' TLS settings agree"
                            : "; it has stopped, or its [access] does not list this user");
}

}  // namespace tempod
