#include "daemon/ctl/capture/request_ids.h"

#include <algorithm>

#include "daemon/ctl/capture/engine_server.h"
#include "daemon/formats/server_response.h"
#include "proto/base/error.h"

namespace tempod::inline ctl {
namespace {

constexpr const char* kOtherModel = "; give the --model that the server runs";

bool is_recorded(std::int32_t id) { return id > 0; }

std::int64_t usage_of(const Json& response, const char* key) {
  const Json& usage = required_member(response, "usage", "the response");
  return whole_number_of(required_member(usage, key, "the response's usage"), key, 0, 1 << 30);
}

void require_shape(const RoutedExperts& ids, const Json& response, const ModelConfig& model) {
  if ((ids.layers() != std::ssize(model.dense) && ids.layers() != model.moe_layers) ||
      ids.top_k() < model.top_k || ids.top_k() > model.top_k + model.shared_experts) {
    refuse("the server's ids are of ", ids.layers(), " layers and top-", ids.top_k(),
           ", and the model has ", model.dense.size(), " and top-", model.top_k, kOtherModel);
  }
  // The last token is never fed back, and a stop token may or may not be counted.
  const std::int64_t prompt = usage_of(response, "prompt_tokens");
  const std::int64_t due = prompt + usage_of(response, "completion_tokens") - 1;
  if (ids.tokens() < prompt || std::abs(ids.tokens() - due) > 1) {
    refuse("the server's ids make ", ids.tokens(), " tokens of this model, where ", due, " are due",
           kOtherModel);
  }
}

// A token picks distinct experts, so one with only zeros was not recorded, unless it picks one.
void drop_zero_tokens(RequestIds& request) {
  const std::size_t width = request.layers * request.top_k;
  const std::int64_t prompt = std::exchange(request.prompt_tokens, 0);
  std::vector<std::int32_t> kept;
  kept.reserve(request.ids.size());
  for (std::int64_t token = 0; token * width < request.ids.size(); ++token) {
    const auto row = std::span(request.ids).subspan(token * width, width);
    if (request.top_k > 1 && std::ranges::none_of(row, is_recorded)) {
      ++request.zero_tokens;
      continue;
    }
    kept.insert(kept.end(), row.begin(), row.end());
    ++(token < prompt ? request.prompt_tokens : request.decoded_tokens);
  }
  request.ids = std::move(kept);
}

int recorded_layers(const RequestIds& request) {
  std::vector<bool> recorded(request.layers);
  for (std::size_t row = 0; row * request.top_k < request.ids.size(); ++row) {
    const auto ids = std::span(request.ids).subspan(row * request.top_k, request.top_k);
    if (std::ranges::any_of(ids, is_recorded)) recorded[row % request.layers] = true;
  }
  return static_cast<int>(std::ranges::count(recorded, true));
}

}  // namespace

RequestIds ids_in_response(const Json& response, const ModelConfig& model) {
  if (const Json::json_pointer reason("/choices/0/finish_reason");
      response.contains(reason) &&
      (response[reason] == "abort" || response[reason] == "server_interrupted")) {
    throw PromptFailed("the server aborted it");
  }
  const std::optional<RoutedExperts> found = routed_experts_in(response, &model);
  if (!found) {
    refuse("the server returns no routed experts; add --enable-return-routed-experts to its ",
           "launch line");
  }
  require_shape(*found, response, model);
  RequestIds request{.layers = found->layers(),
                     .top_k = found->top_k(),
                     .prompt_tokens = usage_of(response, "prompt_tokens")};
  request.ids.resize(found->tokens() * request.layers * request.top_k);
  found->read(0, request.ids);

  const int largest = std::ranges::max(request.ids);
  if (!is_recorded(largest)) refuse("the server's routed experts are all zero; ", kZerosFix);
  const int routed = model.experts + model.zero_experts;
  if (largest >= routed + model.shared_experts) {
    refuse("the server names expert ", largest, ", and the model has ", routed, kOtherModel);
  }
  // A fused shared expert is not dispatched.
  std::ranges::replace_if(
      request.ids, [routed](int id) { return id >= routed; }, kPaddingId);
  drop_zero_tokens(request);
  request.zero_layers = std::max(model.moe_layers - recorded_layers(request), 0);
  return request;
}

}  // namespace tempod::inline ctl
