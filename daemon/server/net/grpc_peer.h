#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "daemon/server/core/hub.h"

namespace tempod {

using AttachReactor = grpc::ServerBidiReactor<v1::RankMessage, v1::TableUpdate>;

// Serves one rank's Attach call. It deletes itself when the call has ended.
AttachReactor* start_grpc_peer(Hub& hub, const Caller& caller,
                               grpc::CallbackServerContext& context);

}  // namespace tempod
