#include "daemon/formats/cost_json.h"

#include <algorithm>
#include <array>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"

namespace tempod::inline formats {
namespace {

struct Constant {
  const char* key;
  double Cost::*member;
  bool required;
};

constexpr std::array<Constant, 7> kConstants{{{"a", &Cost::a, true},
                                              {"b", &Cost::b, true},
                                              {"b2", &Cost::b2, false},
                                              {"c", &Cost::c, true},
                                              {"beta", &Cost::beta, true},
                                              {"c2", &Cost::c2, false},
                                              {"gamma", &Cost::gamma, false}}};

}  // namespace

Cost cost_from_json(const Json& object) {
  if (!object.is_object()) refuse("cost must be an object with the keys a, b, c and beta");
  for (const auto& item : object.items()) {
    if (item.key() != "tile" && std::ranges::count(kConstants, item.key(), &Constant::key) == 0) {
      refuse("cost has the unknown key ", excerpt(item.key()),
             "; its keys are a, b, b2, tile, c, beta, c2 and gamma");
    }
  }
  Cost cost;
  for (const auto& [key, member, required] : kConstants) {
    if (!required && !object.contains(key)) continue;
    cost.*member = number_of(required_member(object, key, "cost"), std::string("cost.") + key);
  }
  if (object.contains("tile")) cost.tile = whole_number_of(object["tile"], "cost.tile", 1, 1 << 30);
  cost.validate();
  return cost;
}

nlohmann::ordered_json cost_to_json(const Cost& cost) {
  nlohmann::ordered_json object;
  for (const Constant& constant : kConstants) object[constant.key] = cost.*constant.member;
  object["tile"] = cost.tile;
  return object;
}

}  // namespace tempod::inline formats
