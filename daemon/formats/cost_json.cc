#include "daemon/formats/cost_json.h"

#include <algorithm>
#include <string>
#include <vector>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"

namespace tempod::inline formats {
namespace {

// "a, b, c and beta"
std::string keys_text(bool required_only) {
  std::vector<std::string> keys;
  for (const CostTerm& term : kCostTerms) {
    if (term.required || !required_only) keys.emplace_back(term.name);
  }
  std::string text = keys.front();
  for (std::size_t at = 1; at < keys.size(); ++at) {
    text.append(at + 1 < keys.size() ? ", " : " and ").append(keys[at]);
  }
  return text;
}

}  // namespace

Cost cost_from_json(const Json& object) {
  if (!object.is_object()) refuse("cost must be an object with the keys ", keys_text(true));
  for (const auto& item : object.items()) {
    if (std::ranges::count(kCostTerms, item.key(), &CostTerm::name) == 0) {
      refuse("cost has the unknown key ", excerpt(item.key()), "; its keys are ", keys_text(false));
    }
  }
  Cost cost;
  for (const CostTerm& term : kCostTerms) {
    if (!term.required && !object.contains(term.name)) continue;
    const Json& value = required_member(object, term.name, "cost");
    const std::string name = std::string("cost.") + term.name;
    if (term.is_time()) {
      cost.*term.time_us = number_of(value, name);
    } else {
      cost.tile = whole_number_of(value, name, 1, kMaxTileTokens);
    }
  }
  cost.validate();
  return cost;
}

nlohmann::ordered_json cost_to_json(const Cost& cost) {
  nlohmann::ordered_json object;
  for (const CostTerm& term : kCostTerms) {
    // Left out where it is 0, so that releases from before delta can read the rest.
    if (term.line == CostLine::kAll && cost.*term.time_us == 0) continue;
    if (term.is_time()) object[term.name] = cost.*term.time_us;
  }
  object["tile"] = cost.tile;
  return object;
}

}  // namespace tempod::inline formats
