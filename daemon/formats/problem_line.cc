#include "daemon/formats/problem_line.h"

#include <algorithm>
#include <array>
#include <limits>

#include "daemon/formats/cost_json.h"
#include "daemon/formats/json_input.h"

namespace tempod::inline formats {
namespace {

constexpr std::array kKeys{"ranks", "phy2log", "cost", "cost_error", "speeds", "counts", "history"};

Json object_of(std::string_view line) {
  const std::size_t last = line.find_last_not_of(" \t\r");
  if (last == std::string_view::npos || line[last] != '}') {
    refuse("it does not end in }; each problem must be one line of JSON in UTF-8, as jq -c writes");
  }
  return parse_json_object(line);
}

std::vector<Count> counts_of(const Json& value, const std::string& name) {
  return whole_numbers_of<Count>(value, name, kMaxExperts, 0, std::numeric_limits<Count>::max());
}

std::vector<std::vector<Count>> history_of(const Json& value) {
  std::vector<std::vector<Count>> batches;
  for (const Json& batch : list_of(value, "history", kMaxProblemBatches)) {
    const std::string name = "history[" + std::to_string(batches.size()) + "]";
    batches.push_back(counts_of(batch, name));
    if (batch.size() != batches.front().size()) {
      refuse(name, " has ", batch.size(), " counts and history[0] has ", batches.front().size(),
             "; every batch needs one for each expert");
    }
  }
  return batches;
}

std::vector<double> speeds_of(const Json& value) {
  std::vector<double> speeds;
  for (const Json& speed : list_of(value, "speeds", kMaxRanks)) {
    speeds.push_back(number_of(speed, "speeds[" + std::to_string(speeds.size()) + "]"));
  }
  return speeds;
}

}  // namespace

ProblemLine parse_problem_line(std::string_view line) {
  const Json object = object_of(line);
  const auto member = [&](const char* key) -> const Json& {
    return required_member(object, key, "the problem");
  };
  ProblemLine problem;
  problem.ranks = static_cast<int>(whole_number_of(member("ranks"), "ranks", 1, kMaxRanks));
  problem.phy2log = whole_numbers_of<std::int32_t>(member("phy2log"), "phy2log", kMaxSlots,
                                                   kEmptySlot, kMaxExperts - 1);
  problem.cluster.cost = cost_from_json(member("cost"));
  if (object.contains("cost_error")) {
    problem.cluster.cost_error = number_of(object["cost_error"], "cost_error");
  }
  if (object.contains("speeds")) problem.cluster.speeds = speeds_of(object["speeds"]);
  problem.cluster.validate(problem.ranks);

  problem.is_history = object.contains("history");
  if (problem.is_history == object.contains("counts")) {
    refuse(R"(the problem must have either "counts" or "history", and it has )",
           problem.is_history ? "both" : "neither");
  }
  problem.batches = problem.is_history ? history_of(object["history"])
                                       : std::vector(1, counts_of(object["counts"], "counts"));
  for (const auto& item : object.items()) {
    if (std::ranges::count(kKeys, item.key()) == 0) problem.ignored_keys.push_back(item.key());
  }
  return problem;
}

}  // namespace tempod::inline formats
