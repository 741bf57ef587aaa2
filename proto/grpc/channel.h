#pragma once

#include <grpcpp/create_channel_posix.h>

#include "proto/common/socket_path.h"
#include "proto/grpc/convert.h"

namespace tempod {

// A channel over one connection. It never reconnects, so gRPC's own back-off, which grows to
// minutes, never applies, and a path needs no escaping.
inline std::shared_ptr<grpc::Channel> connect_channel(const std::string& socket_path) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomInsecureChannelFromFd("tempod", connect_to(socket_path).release(),
                                                 arguments);
}

}  // namespace tempod
