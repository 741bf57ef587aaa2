#include "daemon/server/core/same_step_status.h"

#include <fmt/core.h>

#include <algorithm>

namespace tempod::inline server {
namespace {

struct State {
  const char* name;
  std::string note;
};

bool is_chosen(const v1::GroupStatus& status) {
  const std::string_view name = name_of(Policy::kSameStep);
  return status.policy() == name || std::ranges::count(status.experiment(), name) > 0 ||
         std::any_of(status.layer_policies().begin(), status.layer_policies().end(),
                     [&](const auto& layer) { return layer.second == name; });
}

State state_of(const Hello& group, const GroupTables::Summary& tables,
               const v1::GroupStatus& status) {
  if (!group.shape.same_step) {
    return {"unavailable", group.tables_only.empty() ? "the engine's client does not offer it"
                                                     : group.tables_only};
  }
  if (tables.agreement == kLatched) {
    return {"latched", "the ranks' ids or weights have differed, so this launch keeps tables"};
  }
  const int searched =
      status.size_classes().empty() ? 0 : status.size_classes(tables.busiest).layers_searched();
  // Frozen tables keep their search, whatever policy has been chosen since.
  if (!is_chosen(status) && !(status.frozen() && searched > 0)) {
    return {"unused", "the policy is " + status.policy()};
  }
  if (status.mode() != name_of(Mode::kOn)) return {"unused", "the mode is " + status.mode()};
  if (status.size_classes().empty() || status.size_classes(tables.busiest).on_probation()) {
    return {"probation", fmt::format("a batch size keeps tables until {} of its steps have agreed "
                                     "on all ranks",
                                     kProbationSteps)};
  }
  if (searched > 0) {
    return {"active", fmt::format("the kernel splits the batch in hand in {} of {} layers",
                                  searched, status.layers())};
  }
  if (status.frozen()) return {"unused", "the group is frozen with no search for its placement"};
  if (!status.experiment().empty()) return {"unused", "not in this turn of the experiment"};
  return {"unprofitable", "at the current batch size a search would save less than its own time"};
}

}  // namespace

void describe_same_step(const Hello& group, const GroupTables::Summary& tables,
                        v1::GroupStatus& status) {
  const State state = state_of(group, tables, status);
  status.mutable_same_step()->set_state(state.name);
  status.mutable_same_step()->set_note(state.note);
}

}  // namespace tempod::inline server
