#include "daemon/formats/prompts_file.h"

#include <algorithm>

#include "daemon/formats/input_file.h"

namespace tempod::inline formats {
namespace {

constexpr std::size_t kLongestLine = 1 << 28;
// Others are a data set's own columns, or would change the response's form, as "stream" and "n" do.
constexpr std::array kSentKeys{"max_tokens",
                               "max_completion_tokens",
                               "temperature",
                               "top_p",
                               "seed",
                               "tools",
                               "tool_choice",
                               "response_format",
                               "reasoning_effort",
                               "chat_template_kwargs",
                               "ignore_eos"};

// Tables that are saved as JSON have null in the columns that a row lacks.
bool has(const Json& object, const char* key) {
  return object.contains(key) && !object[key].is_null();
}

Json body_of(const Json& line) {
  const Json& request = line.contains("body") && line["body"].is_object() ? line["body"] : line;
  Json body;
  if (has(request, "messages")) {
    body["messages"] = list_of(request["messages"], "messages", kLongestLine);
  } else if (!has(request, "prompt")) {
    refuse(R"(it has no "messages" or "prompt"; write it as {"prompt": "..."})");
  } else if (const Json& prompt = request["prompt"];
             prompt.is_array() && !prompt.empty() && prompt[0].is_object()) {
    body["messages"] = prompt;  // as in data sets for reinforcement learning
  } else if (text_of(prompt, "prompt").empty()) {
    refuse("its prompt is empty; remove the line");
  } else {
    body["prompt"] = prompt;
  }
  for (const char* key : kSentKeys) {
    if (has(request, key)) body[key] = request[key];
  }
  return body;
}

void refuse_other_forms(const std::string& first_line) {
  if (first_line.find('\0') != std::string::npos) refuse("it is not UTF-8; save it as that");
  if (first_line.starts_with('[') || first_line == "{") {
    refuse("it must have one JSON object a line; `jq -c` writes that, with '.[]' from a list");
  }
}

}  // namespace

std::vector<Prompt> read_prompts(const std::string& path) {
  std::ifstream input = open_input(path);
  std::vector<Prompt> prompts;
  for (int line = 1; !input.eof(); ++line) {
    naming(path + ": line " + std::to_string(line), [&] {
      const std::string text = read_until(input, '\n', kLongestLine);
      if (text.find_first_not_of(" \t\r") == std::string::npos) return;
      if (prompts.empty()) refuse_other_forms(text);
      prompts.push_back({line, body_of(parse_json_object(text))});
    });
  }
  if (prompts.empty()) refuse(path, R"( has no prompts; write one a line, as {"prompt": "..."})");
  return prompts;
}

}  // namespace tempod::inline formats
