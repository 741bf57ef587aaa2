#include "daemon/formats/server_response.h"

#include <yaml-cpp/binary.h>

#include <algorithm>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"

namespace tempod::inline formats {
namespace {

std::string from_base64(const std::string& text) {
  // The decoder takes a byte past ASCII for an index, and drops an incomplete last group.
  const bool is_fit =
      text.size() % 4 == 0 && std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  const auto bytes = is_fit ? YAML::DecodeBase64(text) : std::vector<unsigned char>();
  if (bytes.empty())
    refuse("routed_experts is not base64; save the response as the server sent it");
  return {bytes.begin(), bytes.end()};
}

class JoinedResponses {
 public:
  explicit JoinedResponses(const ModelConfig* model) : model_(model) {}

  // Each endpoint keeps them in a place of its own: meta_info, sglext or choices[i].
  void add_all_in(const Json& value, int depth) {
    if (!value.is_structured() || depth > kMaxJsonDepth) return;
    for (const auto& [key, member] : value.items()) {
      if (key != "routed_experts") {
        add_all_in(member, depth + 1);
      } else if (!member.is_null() && !text_of(member, key).empty()) {
        add(text_of(member, key));
      }
    }
  }

  bool empty() const { return ids_.empty(); }

  RoutedExperts finish() const {
    if (empty()) {
      refuse(
          "this response has no routed_experts; start the server with "
          "--enable-return-routed-experts, and send SGLang \"return_routed_experts\": true");
    }
    return {ids_, layers_, top_k_};
  }

 private:
  void add(const std::string& base64) {
    const RoutedExperts part = RoutedExperts::from_bytes(from_base64(base64), model_);
    if (!ids_.empty() && (part.layers() != layers_ || part.top_k() != top_k_)) {
      refuse("its responses differ in their layers or top-k; keep those of one model");
    }
    layers_ = part.layers();
    top_k_ = part.top_k();
    const std::size_t first = ids_.size();
    ids_.resize(first + part.tokens() * layers_ * top_k_);
    part.read(0, std::span(ids_).subspan(first));
  }

  const ModelConfig* model_;
  std::vector<std::int32_t> ids_;
  int layers_ = 0;
  int top_k_ = 0;
};

}  // namespace

RoutedExperts read_server_responses(std::istream& json, const ModelConfig* model) {
  JoinedResponses joined(model);
  try {
    while ((json >> std::ws).peek() != EOF) {
      Json response;
      json >> response;
      joined.add_all_in(response, 0);
    }
  } catch (const Json::exception& error) {
    refuse_json(error);
  }
  return joined.finish();
}

std::optional<RoutedExperts> routed_experts_in(const Json& response, const ModelConfig* model) {
  JoinedResponses joined(model);
  joined.add_all_in(response, 0);
  return joined.empty() ? std::nullopt : std::optional(joined.finish());
}

}  // namespace tempod::inline formats
