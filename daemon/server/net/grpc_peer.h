#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include "daemon/server/core/hub.h"

namespace tempod::inline server {

// It reads RankMessage and writes TableUpdate, as bytes, so that ranks can share an update's.
using AttachReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// Serves one rank's Attach call. It deletes itself when the call has ended. `open_calls` counts
// the caller's, since the hub's limit does not see those that send no hello.
AttachReactor* start_grpc_peer(Hub& hub, const Caller& caller, grpc::CallbackServerContext& context,
                               std::atomic<std::size_t>& open_calls);

}  // namespace tempod::inline server
