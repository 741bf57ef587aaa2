#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include "daemon/server/core/registry.h"

namespace tempod::inline server {

// Reads RankMessage and writes TableUpdate as raw bytes, so that an update is serialised once for
// all ranks that get it.
using AttachReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// Serves one rank's Attach call, and deletes itself when the call has ended. `open_calls` counts
// this user's calls, since the registry's limit misses those that send no hello.
AttachReactor* start_grpc_peer(GroupRegistry& registry, const Caller& caller,
                               grpc::CallbackServerContext& context,
                               std::atomic<std::size_t>& open_calls);

}  // namespace tempod::inline server
