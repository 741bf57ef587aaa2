// The routed experts in one response, checked against the model.
#pragma once

#include <vector>

#include "daemon/formats/json_input.h"
#include "daemon/formats/model_config.h"

namespace tempod::inline ctl {

inline constexpr const char* kZerosFix =
    "a kernel that routes inside itself gives zeros, so for the capture add "
    "--moe-runner-backend triton to SGLang's launch line, or --moe-backend triton to vLLM's";

struct RequestIds {
  std::vector<std::int32_t> ids = {};  // [prompt_tokens + decoded_tokens][layers][top_k]
  int layers = 0;
  int top_k = 0;
  std::int64_t prompt_tokens = 0;
  std::int64_t decoded_tokens = 0;
  std::int64_t zero_tokens = 0;  // left out, since the server recorded nothing for them
  int zero_layers = 0;           // MoE layers in which it recorded nothing
};

// Throws PromptFailed if the server gave the request up.
RequestIds ids_in_response(const Json& response, const ModelConfig& model);

}  // namespace tempod::inline ctl
