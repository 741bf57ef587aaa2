#pragma once

#include <map>
#include <string>

namespace tempod {

// What the operator has chosen for each group. It goes by name, so it outlives a launch.
template <typename Value>
struct Choices {
  Value otherwise;
  std::map<std::string, Value> by_name = {};

  Value of(const std::string& group) const {
    const auto chosen = by_name.find(group);
    return chosen != by_name.end() ? chosen->second : otherwise;
  }
};

}  // namespace tempod
