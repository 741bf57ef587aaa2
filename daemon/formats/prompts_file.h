// The prompts that `tempoctl capture` sends: JSON Lines of OpenAI-style request bodies.
#pragma once

#include <string>
#include <vector>

#include "daemon/formats/json_input.h"

namespace tempod::inline formats {

struct Prompt {
  int line = 0;
  Json body;  // "messages" or "prompt", and the keys that shape the answer

  bool is_chat() const { return body.contains("messages"); }
};

// A line may also have its request under "body", as in OpenAI's batch files.
std::vector<Prompt> read_prompts(const std::string& path);

}  // namespace tempod::inline formats
