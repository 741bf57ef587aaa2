#include "daemon/formats/timings_csv.h"

#include <algorithm>

#include "daemon/formats/csv_table.h"
#include "daemon/formats/input_file.h"
#include "daemon/model/name_matching.h"
#include "proto/rules/limits.h"

namespace tempod::inline formats {
namespace {

constexpr std::int64_t kMaxTimedTokens = 1'000'000'000;
// No kernel launch is quicker, so a smaller time is in another unit.
constexpr double kLeastMicroseconds = 0.5;
constexpr double kMostMicroseconds = 1e8;

Timing timing_of(const CsvRow& row, std::int64_t active) {
  const Timing timing{active, row.whole_number("tokens", 0, kMaxTimedTokens),
                      row.number("time_us", kLeastMicroseconds, kMostMicroseconds)};
  if (timing.tokens < active) {
    refuse("line ", row.line, ": ", timing.tokens, " tokens cannot activate ", active,
           " experts; tokens is the rank's total, not one expert's");
  }
  return timing;
}

std::string layout_of(const CsvRow& row) {
  if (!row.cells.contains("layout")) return {};
  std::string layout = folded(row.cells.at("layout"));
  if (layout != "masked" && layout != "contiguous") {
    refuse("line ", row.line, ": layout is ", excerpt(row.cells.at("layout")),
           "; it must be masked or contiguous");
  }
  return layout;
}

}  // namespace

std::vector<LayoutTimings> read_expert_timings(const std::string& path) {
  std::ifstream input = open_input(path);
  return naming(path, [&] {
    std::vector<LayoutTimings> layouts{{"", {}}, {"masked", {}}, {"contiguous", {}}};
    for (const CsvRow& row :
         read_csv_table(input, {"active_experts", "tokens", "time_us"}, {"layout"})) {
      std::ranges::find(layouts, layout_of(row), &LayoutTimings::layout)
          ->timings.push_back(timing_of(row, row.whole_number("active_experts", 1, kMaxSlots)));
    }
    std::erase_if(layouts, [](const LayoutTimings& layout) { return layout.timings.empty(); });
    return layouts;
  });
}

std::vector<Timing> read_traffic_timings(const std::string& path) {
  std::ifstream input = open_input(path);
  return naming(path, [&] {
    std::vector<Timing> timings;
    for (const CsvRow& row : read_csv_table(input, {"tokens", "time_us"}, {"active_experts"})) {
      if (row.cells.contains("active_experts")) {
        refuse("it has active_experts, so it times the experts; give the all-to-all's timings");
      }
      timings.push_back(timing_of(row, 0));
    }
    return timings;
  });
}

}  // namespace tempod::inline formats
