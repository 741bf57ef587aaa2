#include "daemon/formats/timings_csv.h"

#include <algorithm>

#include "daemon/formats/csv_table.h"
#include "daemon/formats/input_file.h"
#include "daemon/model/name_matching.h"
#include "daemon/model/profile_choice.h"
#include "proto/rules/limits.h"

namespace tempod::inline formats {
namespace {

constexpr std::int64_t kMaxTimedTokens = 1'000'000'000;
// No kernel launch is quicker, so a smaller time is in another unit.
constexpr double kLeastMicroseconds = 0.5;
constexpr double kMostMicroseconds = 1e8;
constexpr const char* kWholeLayer = "whole-layer";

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
  if (layout == "wholelayer") return kWholeLayer;
  if (layout != "masked" && layout != "contiguous") {
    refuse("line ", row.line, ": layout is ", excerpt(row.cells.at("layout")),
           "; it must be masked, contiguous or whole-layer");
  }
  return layout;
}

std::int64_t batch_picks_of(const CsvRow& row, std::int64_t own_picks) {
  if (!row.cells.contains("group_tokens") || !row.cells.contains("top_k")) {
    refuse("line ", row.line, " times a whole layer; add the columns group_tokens and top_k");
  }
  const std::int64_t picks =
      row.whole_number("group_tokens", 1, kMaxTimedTokens) * row.whole_number("top_k", 1, kMaxTopK);
  if (picks < own_picks) {
    refuse("line ", row.line,
           ": tokens is more than group_tokens times top_k; group_tokens is the "
           "whole batch's, and tokens is one rank's picks");
  }
  return picks;
}

Hardware hardware_of(const CsvRow& row) {
  const auto text = [&](const char* column) {
    return row.cells.contains(column) ? row.cells.at(column) : std::string();
  };
  const auto width = [&](const char* column) {
    return text(column).empty() ? 0
                                : static_cast<int>(row.whole_number(column, 1, kMaxExpertWidth));
  };
  Hardware hardware{text("gpu"), text("dtype"), text("kernel"), width("hidden"), width("ffn")};
  naming("line " + std::to_string(row.line), [&] { hardware.validate(); });
  return hardware;
}

void fill_in(Hardware& hardware, const Hardware& more) {
  for (const auto name : {&Hardware::gpu, &Hardware::dtype, &Hardware::kernel}) {
    if ((hardware.*name).empty()) hardware.*name = more.*name;
  }
  if (hardware.has_shape()) return;
  hardware.hidden = more.hidden;
  hardware.ffn = more.ffn;
}

// Drops the rows of other hardware than `wanted`, and returns that of the rest.
Hardware keep_matching(std::vector<CsvRow>& rows, const Hardware& wanted) {
  const auto unlike = [&](const CsvRow& row) { return differences(hardware_of(row), wanted); };
  const CsvRow nearest =
      *std::ranges::min_element(rows, {}, [&](const CsvRow& row) { return unlike(row).size(); });
  std::erase_if(rows, [&](const CsvRow& row) { return !unlike(row).empty(); });
  if (rows.empty()) {
    refuse("no row is for that hardware. The nearest, line ", nearest.line, ", is for ",
           unlike(nearest), "; change --gpu, --kernel, --dtype or --model");
  }
  Hardware timed = wanted;
  for (const CsvRow& row : rows) {
    const Hardware own = hardware_of(row);
    if (const std::string other = differences(own, timed); !other.empty()) {
      refuse("line ", row.line, " is for ", other,
             " as earlier ones are; choose one with --gpu, --kernel, --dtype or --model");
    }
    fill_in(timed, own);
  }
  return timed;
}

std::vector<LayoutTimings> by_layout(const std::vector<CsvRow>& rows) {
  std::vector<LayoutTimings> layouts{
      {"", {}}, {"masked", {}}, {"contiguous", {}}, {kWholeLayer, {}}};
  for (const CsvRow& row : rows) {
    const std::string layout = layout_of(row);
    Timing timing = timing_of(row, row.whole_number("active_experts", 1, kMaxSlots));
    if (layout == kWholeLayer) timing.batch_picks = batch_picks_of(row, timing.tokens);
    std::ranges::find(layouts, layout, &LayoutTimings::layout)->timings.push_back(timing);
  }
  std::erase_if(layouts, [](const LayoutTimings& layout) { return layout.timings.empty(); });
  if (layouts.size() > 1 && layouts.back().layout == kWholeLayer) {
    refuse("it has whole-layer rows beside ", layouts.front().layout,
           " ones, and a group runs only one of the two; fit them apart");
  }
  return layouts;
}

}  // namespace

ExpertTimings read_expert_timings(const std::string& path, const Hardware& wanted) {
  std::ifstream input = open_input(path);
  return naming(path, [&] {
    std::vector<CsvRow> rows = read_csv_table(
        input, {"active_experts", "tokens", "time_us"},
        {"layout", "group_tokens", "top_k", "gpu", "kernel", "dtype", "hidden", "ffn"});
    const Hardware timed = keep_matching(rows, wanted);
    return ExpertTimings{timed, by_layout(rows)};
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
