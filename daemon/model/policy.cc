#include "daemon/model/policy.h"

#include <algorithm>
#include <string>

namespace tempod::inline model {

std::string_view name_of(Policy policy) {
  constexpr std::array<std::string_view, kPolicies.size()> kNames{
      "uniform", "static", "nearest", "token-lp", "metro", "tempo-fast", "tempo", "same-step"};
  return kNames[static_cast<int>(policy)];
}

Policy parse_policy(std::string_view name) {
  std::string known;
  for (const Policy policy : kPolicies) {
    if (name == name_of(policy)) return policy;
    known.append(known.empty() ? "" : ", ").append(name_of(policy));
  }
  // The name may come from any caller, and the refusal goes into logs.
  std::string shown(name.substr(0, 40));
  std::ranges::replace_if(
      shown, [](char each) { return each < ' ' || each > '~'; }, '?');
  refuse("there is no policy \"", shown, "\"; choose one of ", known);
}

}  // namespace tempod::inline model
