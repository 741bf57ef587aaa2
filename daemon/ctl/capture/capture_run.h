// Sends prompts to a server, several at a time, and saves each one's routed experts as it returns.
#pragma once

#include <string>
#include <vector>

#include "daemon/ctl/capture/engine_server.h"
#include "daemon/formats/capture_folder.h"
#include "daemon/formats/model_config.h"
#include "daemon/formats/prompts_file.h"

namespace tempod::inline ctl {

struct CaptureSettings {
  std::string served_name;
  std::string order;  // the model's order_identity
  int max_tokens = 256;
  int concurrency = 16;
};

struct FailedPrompt {
  int line = 0;
  std::string why;
};

struct CaptureOutcome {
  int resumed = 0;  // prompts that the folder already had
  int captured = 0;
  std::vector<FailedPrompt> failed;  // by line
  std::int64_t zero_tokens = 0;      // as in RequestIds
  int zero_layers = 0;               // the fewest of any request
};

// After an error that is not one prompt's, it saves the requests under way and throws.
CaptureOutcome capture_prompts(const std::vector<Prompt>& prompts, const EngineServer& server,
                               const ModelConfig& model, const CaptureSettings& settings,
                               CaptureWriter& folder);

}  // namespace tempod::inline ctl
