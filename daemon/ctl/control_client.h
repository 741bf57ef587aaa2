// How tempoctl's commands reach a running tempod.
#pragma once

#include <string>

#include "proto/tempod.pb.h"

namespace tempod {

// An empty `socket` means the default. Each throws the reason for a refusal, or for no answer.
v1::Status get_status(const std::string& socket, const v1::StatusRequest& request);
v1::Policies get_policies(const std::string& socket);
v1::Policies set_policy(const std::string& socket, const v1::SetPolicyRequest& request);
v1::Modes get_modes(const std::string& socket);
v1::Modes set_mode(const std::string& socket, const v1::SetModeRequest& request);

// One line, with the field names of tempod.proto.
std::string to_json(const google::protobuf::Message& message);

}  // namespace tempod
