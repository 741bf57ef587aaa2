// The routed experts in the responses of a server that ran with --enable-return-routed-experts.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <istream>
#include <optional>

#include "daemon/formats/routed_experts.h"

namespace tempod::inline formats {

// `json` holds SGLang's or vLLM's responses: one, a list, or one after another. Their tokens are
// joined in order. SGLang's have no shape, and need `model`.
RoutedExperts read_server_responses(std::istream& json, const ModelConfig* model);

// Those of one response, if it has any.
std::optional<RoutedExperts> routed_experts_in(const nlohmann::json& response,
                                               const ModelConfig* model);

}  // namespace tempod::inline formats
