#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include "daemon/server/core/hub.h"

namespace tempod {

// It reads RankMessage and writes TableUpdate, as bytes, so that ranks can share an update's.
using AttachReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// Serves one rank's Attach call. It deletes itself when the call has ended.
AttachReactor* start_grpc_peer(Hub& hub, const Caller& caller,
                               grpc::CallbackServerContext& context);

}  // namespace tempod
