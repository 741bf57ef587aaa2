#include "daemon/planner/workloads/model_match.h"

#include <fmt/core.h>

#include <algorithm>

#include "proto/base/error.h"

namespace tempod::inline planner {
namespace {

constexpr const char* kOtherModel = "the routing is of another model: ";
constexpr const char* kFix = "; give the --model that it was recorded on";

// Returns whether the data has a row for each of the model's layers, or for each MoE layer.
bool number_layers(Routing& routing, const ModelConfig& model) {
  if (routing.dense.size() == model.dense.size()) {
    for (std::size_t layer = 0; layer < model.dense.size(); ++layer) {
      if (model.dense[layer] && !routing.dense[layer]) {
        refuse(kOtherModel, "it has experts in layer ", layer, ", which is dense in the model",
               kFix);
      }
    }
    return true;
  }
  std::vector<bool> rows = routing.dense;
  if (routing.layers() == model.moe_layers) std::erase(rows, true);
  if (std::ssize(rows) != model.moe_layers) return false;
  routing.dense = model.dense;
  auto row = rows.begin();
  for (std::size_t layer = 0; layer < model.dense.size(); ++layer) {
    if (!model.dense[layer]) routing.dense[layer] = *row++;
  }
  return true;
}

}  // namespace

void require_ids_of(const ModelConfig& model, const Trace& trace) {
  // An expert or two may be dead. A sixteenth of them, due this many picks, are not.
  constexpr int kFewestUnseenDivisor = 16;
  constexpr double kFewestPicksDue = 200;
  const int ids = model.experts + model.zero_experts;
  if (trace.largest_id() >= ids) {
    refuse(kOtherModel, "it has the id ", trace.largest_id(), ", and the model ", ids, " experts",
           kFix, ", or --experts ", model.experts, " if such ids are padding");
  }
  const int unseen = model.experts - 1 - trace.largest_id();
  const double picks = static_cast<double>(trace.tokens()) * trace.layers() * trace.top_k();
  if (unseen * kFewestUnseenDivisor >= model.experts && picks * unseen / ids >= kFewestPicksDue) {
    refuse(kOtherModel, "its ids end at ", trace.largest_id(), ", and the model has ",
           model.experts, " experts", kFix, ", or --experts ", model.experts,
           " if the rest were never picked");
  }
}

void match_model(Routing& routing, const ModelConfig& model, bool may_stand_in,
                 std::vector<std::string>& assumed) {
  if (routing.experts() != model.experts) {
    refuse(kOtherModel, "it has ", routing.experts(), " experts, and the model ", model.experts,
           kFix);
  }
  // Fused shared experts add picks to a trace, and zero-compute experts take some from counts.
  if (routing.top_k < model.computed_top_k() ||
      routing.top_k > model.top_k + model.shared_experts) {
    refuse(kOtherModel, "it is top-", routing.top_k, ", and the model top-", model.top_k, kFix);
  }
  if (routing.top_k < model.top_k) {
    assumed.push_back(fmt::format("that {} of a token's {} picks are of zero-compute experts",
                                  model.top_k - routing.top_k, model.top_k));
  }
  if (!number_layers(routing, model)) {
    if (!may_stand_in) {
      refuse(kOtherModel, "it has ", routing.layers(), " MoE layers, and the model ",
             model.moe_layers, kFix);
    }
    assumed.push_back(
        fmt::format("that another model's routing, of {} MoE layers, stands for this one's {}",
                    routing.layers(), model.moe_layers));
  } else if (routing.layers() < model.moe_layers) {
    assumed.push_back(fmt::format("nothing of {} MoE layers, which have no routing data",
                                  model.moe_layers - routing.layers()));
  }
}

}  // namespace tempod::inline planner
