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
  std::vector<std::vector<std::string>> rows{
      {"tokens a rank", "a", "b", "b2", "tile", "c", "beta", "c2", "gamma"}};
  const auto shown = [](double value) { return fmt::format("{:g}", value); };
  for (const auto& [from, cost] : profile.costs) {
    rows.push_back({profile.costs.size() == 1 ? "any" : fmt::format("from {}", from), shown(cost.a),
                    shown(cost.b), shown(cost.b2), std::to_string(cost.tile), shown(cost.c),
                    shown(cost.beta), shown(cost.c2), shown(cost.gamma)});
  }
  const std::string hardware = describe(profile.hardware);
  return paragraph("Profile   ", fmt::format("{} ({})", profile.name, name_of(profile.origin))) +
         paragraph("Hardware  ", hardware.empty() ? "not stated" : hardware) +
         paragraph("Source    ", profile.source) + "\n" + text_table(rows) +
         "All but tile are in microseconds.\n";
}

}  // namespace tempod::inline ctl
