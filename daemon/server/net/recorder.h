#pragma once

#include <grpcpp/support/server_callback.h>

#include "daemon/server/core/hub.h"

namespace tempod {

// Serves one Record call, and deletes itself at its end.
grpc::ServerWriteReactor<v1::Recorded>* start_recorder(Hub& hub, const std::string& group);

}  // namespace tempod
