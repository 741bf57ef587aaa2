#pragma once

#include <memory>

#include "daemon/server/core/registry.h"

namespace grpc {
class Service;
}

namespace tempod::inline server {

inline constexpr int kMaxCallsPerSecond = 200;

// tempod.proto's Control service, for the calls of one user.
std::unique_ptr<grpc::Service> make_control_service(GroupRegistry& registry, const Caller& caller);

}  // namespace tempod::inline server
