#include "daemon/ctl/offline/profile_text.h"

#include <fmt/format.h>

#include "daemon/ctl/text/text_table.h"

namespace tempod::inline ctl {

std::string describe(const Hardware& hardware) {
  std::vector<std::string> parts{
      hardware.gpu, hardware.dtype,
      hardware.has_shape() ? fmt::format("experts of {} x {}", hardware.hidden, hardware.ffn) : "",
      hardware.kernel};
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string profile_text(const Profile& profile) {
  std::vector<std::vector<std::string>> rows{{"tokens a rank"}};
  for (const CostTerm& term : kCostTerms) rows.front().emplace_back(term.name);
  for (const auto& [from, cost] : profile.costs) {
    rows.push_back({profile.costs.size() == 1 ? "any" : fmt::format("from {}", from)});
    for (const CostTerm& term : kCostTerms) {
      rows.back().push_back(term.is_time() ? fmt::format("{:g}", term.value_in(cost))
                                           : std::to_string(cost.tile));
    }
  }
  const std::string hardware = describe(profile.hardware);
  return paragraph("Profile   ", fmt::format("{} ({})", profile.name, name_of(profile.origin))) +
         paragraph("Hardware  ", hardware.empty() ? "not stated" : hardware) +
         paragraph("Source    ", profile.source) + "\n" + text_table(rows) +
         "All but tile are in microseconds.\n";
}

}  // namespace tempod::inline ctl
