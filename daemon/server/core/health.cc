#include "daemon/server/core/health.h"

#include <fmt/core.h>

namespace tempod::inline server {
namespace {

struct Health {
  const char* name;
  std::string note;
};

// "3, 5-7"
std::string as_ranges(const google::protobuf::RepeatedField<int>& ascending) {
  std::string text;
  for (int first = 0, last = 0; first < ascending.size(); first = ++last) {
    while (last + 1 < ascending.size() && ascending[last + 1] == ascending[last] + 1) ++last;
    text += fmt::format("{}{}", first > 0 ? ", " : "", ascending[first]);
    if (last > first) text += fmt::format("-{}", ascending[last]);
  }
  return text;
}

std::optional<Health> fault(const v1::GroupStatus& status, const HealthInputs& inputs) {
  if (status.connected().empty()) return Health{"gone", "no rank is connected"};
  if (status.ranks_connected() < status.ranks()) {
    int missing = 0;
    for (const v1::RankStatus& rank : status.connected()) {
      if (rank.rank() == missing) missing += rank.speaks_for();
    }
    return Health{"incomplete", fmt::format("{} of {} ranks are connected; rank {} is not",
                                            status.ranks_connected(), status.ranks(), missing)};
  }
  if (!inputs.stepping) return Health{"idle", "no steps are arriving"};
  if (!inputs.drop_reason.empty()) {
    return Health{"stalled", "steps are dropped: " + inputs.drop_reason};
  }
  if (!inputs.tables.has_placements) {
    return Health{"stalled", "no rank has set a placement"};
  }
  if (!status.silent_layers().empty()) {
    return Health{"silent", fmt::format("no counts come from layers {}, so the engine routes "
                                        "them some other way; see its log",
                                        as_ranges(status.silent_layers()))};
  }
  if (inputs.tables.is_stalled) {
    return Health{"stalled", "solves do not finish in time; raise solver_threads"};
  }
  if (inputs.tables.lacks_memory) {
    return Health{"stalled", "some batch sizes get no tables, for lack of memory; raise memory_mb"};
  }
  if (inputs.lagging_rank) {
    return Health{"stalled", fmt::format("rank {} does not apply the tables that it is sent",
                                         *inputs.lagging_rank)};
  }
  return std::nullopt;
}

Health use_of_tables(const v1::GroupStatus& status, const HealthInputs& inputs) {
  int applying = 0;
  for (const v1::RankStatus& rank : status.connected()) {
    if (rank.layers_on_table() > 0) applying += rank.speaks_for();
  }
  if (!inputs.tables.has_replicas) {
    return {"baseline", "there is nothing to win: no expert has a replica; add redundant experts"};
  }
  if (applying == 0 && status.mode() != name_of(Mode::kOn)) {
    return {"baseline",
            fmt::format("the mode is {}; `tempoctl mode on` applies tables", status.mode())};
  }
  if (applying == status.ranks() && status.connected(0).layers_searched() > 0) {
    return {"applying", "every rank splits each batch as it comes"};
  }
  if (applying == status.ranks()) return {"applying", "every rank routes by tempod's tables"};
  if (applying > 0) {
    return {"applying", fmt::format("only {} of {} ranks route by tempod's tables; if that lasts, "
                                    "the others hold another placement",
                                    applying, status.ranks())};
  }
  if (status.frozen()) {
    return {"baseline", "it is frozen with no table that fits; `tempoctl resume` makes new ones"};
  }
  if (!status.experiment().empty())
    return {"baseline", "an experiment is running, and this turn has no table"};
  if (status.policy() == status.baseline() && status.layer_policies().empty()) {
    return {"baseline", "the policy is the engine's own split"};
  }
  if (status.steps_recorded() < kHistoryBatches) return {"learning", "too few steps so far"};
  return {"baseline", "no table beats the engine's own split at the current batch size"};
}

}  // namespace

void set_health(v1::GroupStatus& status, const HealthInputs& inputs) {
  const Health health = fault(status, inputs).value_or(use_of_tables(status, inputs));
  status.set_health(health.name);
  status.set_note(health.note);
}

}  // namespace tempod::inline server
