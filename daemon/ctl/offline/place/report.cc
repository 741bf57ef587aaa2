#include "daemon/ctl/offline/place/report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "daemon/ctl/text/percent.h"
#include "daemon/ctl/text/text_table.h"
#include "daemon/formats/output_file.h"
#include "daemon/planner/replay/evaluate.h"

namespace tempod::inline ctl {
namespace {

double gain_of(const BeforeAndAfter& times) { return gain_over(times.before_us, times.after_us); }

std::string verdict(const PlaceReport& report) {
  constexpr double kWorthwhileGain = 0.01;
  const Replacement& result = report.result;
  if (result.moves == 0) return "No move was worth making, so the placement is as it was.";
  const double gain = result.gain(&SizeResult::recorded);
  const double drifted = result.gain(&SizeResult::drifted);
  const char* old = result.moves ? "the current one" : "EPLB's";
  if (gain < -kWorthwhileGain) {
    return fmt::format(
        "This placement is slower than {}: it gains {} in modelled expert time, and {} after "
        "drift.",
        old, signed_percent(gain), signed_percent(drifted));
  }
  if (gain < kWorthwhileGain && drifted < kWorthwhileGain) {
    return fmt::format("There is little to win here: this placement saves under 1% over {}.", old);
  }
  return fmt::format(
      "Over {}, this placement gains {} in modelled expert time, and {} after drift.", old,
      signed_percent(gain), signed_percent(drifted));
}

std::string written(const PlaceReport& report) {
  std::string text = fmt::format("{}, for {}", printable(report.output), name_of(report.format));
  if (report.options.groups > 1) {
    text += fmt::format("; each of {} groups is within a node", report.options.groups);
  }
  if (const std::optional<int> moves = report.result.moves) {
    const Setup& setup = report.chosen.setup;
    text += fmt::format("; {} of {} slots change", *moves, setup.routing.layers() * setup.slots());
  }
  return text;
}

}  // namespace

std::string PlaceReport::text() const {
  std::vector<std::vector<std::string>> rows{
      {"tokens a rank", "before (us)", "after (us)", "gain", "after drift", "without tempod"}};
  for (const SizeResult& size : result.sizes) {
    rows.push_back(
        {std::to_string(size.tokens_per_rank), fmt::format("{:.1f}", size.recorded.before_us),
         fmt::format("{:.1f}", size.recorded.after_us), signed_percent(gain_of(size.recorded)),
         signed_percent(gain_of(size.drifted)), signed_percent(gain_of(size.without_tables))});
  }
  return paragraph("Model     ", chosen.model_text()) +
         paragraph("Before    ", printable(chosen.group_text())) +
         paragraph("Wrote     ", written(*this)) + assumed_paragraph(chosen.setup.assumed) + "\n" +
         text_table(rows) + "\n" +
         paragraph("",
                   "Times are modelled, not measured: a layer's slowest rank, on average. Both "
                   "placements have tempo's tables, except in the last column.") +
         paragraph("", verdict(*this));
}

std::string PlaceReport::json() const {
  nlohmann::ordered_json object{{"gain", result.gain(&SizeResult::recorded)},
                                {"gain_after_drift", result.gain(&SizeResult::drifted)},
                                {"gain_without_tempod", result.gain(&SizeResult::without_tables)},
                                {"replaces", result.moves ? "current" : "eplb"},
                                {"moves", nullptr},
                                {"verdict", verdict(*this)}};
  if (result.moves) object["moves"] = *result.moves;
  for (const SizeResult& size : result.sizes) {
    object["sizes"].push_back({{"tokens_per_rank", size.tokens_per_rank},
                               {"before_us", size.recorded.before_us},
                               {"after_us", size.recorded.after_us},
                               {"gain", gain_of(size.recorded)},
                               {"gain_after_drift", gain_of(size.drifted)},
                               {"gain_without_tempod", gain_of(size.without_tables)}});
  }
  object["output"] = output;
  object["format"] = name_of(format);
  object["groups"] = options.groups;
  chosen.describe(object);
  object.erase("drift");  // not an input here
  return json_text(object);
}

}  // namespace tempod::inline ctl
