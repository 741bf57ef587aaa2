#include "daemon/ctl/offline/fit/fit_profile.h"

#include <fmt/core.h>

#include <filesystem>

#include "daemon/ctl/offline/fit/chart.h"
#include "daemon/formats/model_config.h"
#include "daemon/formats/output_file.h"
#include "daemon/formats/profile_json.h"
#include "daemon/formats/timings_csv.h"
#include "daemon/model/data_type.h"
#include "daemon/model/estimate.h"
#include "proto/base/error.h"

namespace tempod::inline ctl {
namespace {

void gather_warnings(const FittedTimings& part, std::vector<std::string>& warnings) {
  for (const std::string& warning : part.fit.warnings) {
    warnings.push_back(part.label.empty() ? warning : part.label + ": " + warning);
  }
}

// Sets c2 and gamma in each of the profile's costs, and records their origin in its `source`.
void add_traffic(const FitOptions& options, FitReport& report) {
  Cost traffic;
  std::string& source = report.profile.source;
  if (!options.traffic_file.empty()) {
    const std::vector<Timing> timings = read_traffic_timings(options.traffic_file);
    report.traffic = {"all-to-all", timings, fit_traffic(timings)};
    gather_warnings(*report.traffic, report.warnings);
    traffic = report.traffic->fit.cost;
    source += fmt::format(" c2 and gamma are fitted to {} of the all-to-all.", timings.size());
  } else if (const std::optional<double> link = options.link_gigabytes_per_s) {
    traffic.c2 = kDefaultCost.c2;
    traffic.gamma = to_four_digits(traffic_per_token_us(options.hardware, *link));
    source += fmt::format(" gamma is from a stated link of {} GB/s, and c2 is assumed.", *link);
  } else {
    source += " The all-to-all is left out.";
  }
  for (SizedCost& entry : report.profile.costs) {
    entry.cost.c2 = traffic.c2;
    entry.cost.gamma = traffic.gamma;
  }
}

}  // namespace

Option FitOptions::override_option() {
  return {"--model-override", kModelOverrideHelp, &model_override};
}

Option FitOptions::prefill_option() {
  return {"--prefill-from", "Tokens a rank from which the contiguous layout's cost holds",
          &prefill_from};
}

Option FitOptions::traffic_option() {
  return {"--traffic", "CSV of tokens and time_us, for dispatch and combine together",
          &traffic_file};
}

Option FitOptions::link_option() {
  return {"--link-gigabytes-per-s",
          "In place of --traffic, a rank's bandwidth each way (400 Gbit/s is 50)",
          &link_gigabytes_per_s};
}

void FitOptions::read_model() {
  if (model_file.empty()) return;
  const ModelConfig model = read_model_config(model_file, {.keys = model_override});
  hardware.hidden = model.hidden;
  hardware.ffn = model.ffn;
  if (hardware.dtype.empty()) hardware.dtype = model.dtype;
}

void FitOptions::validate() const {
  constexpr double kSlowestLink = 0.1;
  constexpr double kFastestLink = 1e5;
  hardware.validate();
  require_class_start("--prefill-from", prefill_from);
  for (const std::string& input : {timings_file, traffic_file, model_config_file(model_file)}) {
    refuse_overwriting(output_file, input);
    refuse_overwriting(svg_file, input);
  }
  refuse_overwriting(svg_file, output_file);
  if (!link_gigabytes_per_s) return;
  if (!traffic_file.empty()) refuse("give either --traffic or --link-gigabytes-per-s, not both");
  if (!(*link_gigabytes_per_s >= kSlowestLink && *link_gigabytes_per_s <= kFastestLink)) {
    refuse("--link-gigabytes-per-s is ", *link_gigabytes_per_s, "; it must be ", kSlowestLink,
           " to ", kFastestLink);
  }
  if (!hardware.has_shape()) refuse("--link-gigabytes-per-s needs a token's size; add --model");
}

FitReport fit_profile(const FitOptions& options) {
  options.validate();
  check_output(options.output_file);
  check_output(options.svg_file);
  FitReport report;
  Profile& profile = report.profile;
  profile = {.name = profile_name_for(options.output_file.empty() ? options.timings_file
                                                                  : options.output_file),
             .origin = Origin::kMeasured,
             .hardware = options.hardware,
             .costs = {}};
  profile.hardware.dtype = data_type_name(options.hardware.dtype);

  std::size_t count = 0;
  double error_sum = 0;
  for (const auto& [layout, timings] : read_expert_timings(options.timings_file)) {
    const Fit fit = fit_experts(timings);
    profile.costs.push_back({profile.costs.empty() ? 0 : options.prefill_from, fit.cost});
    report.layouts.push_back({layout, timings, fit});
    gather_warnings(report.layouts.back(), report.warnings);
    count += timings.size();
    error_sum += fit.error_mean * timings.size();
  }
  profile.fit_error = to_four_digits(error_sum / count);
  profile.source = fmt::format("Fitted to the {} timings in {}.", count,
                               std::filesystem::path(options.timings_file).filename().string());
  add_traffic(options, report);
  profile.validate();

  if (!options.output_file.empty()) {
    if (!profile.hardware.has_shape() || profile.hardware.gpu.empty()) {
      report.warnings.emplace_back(
          "The profile lacks its GPU or its experts' shape, so tempod may choose it for others. "
          "Give --gpu and --model.");
    }
    write_profile_file(options.output_file, profile);
    report.written.push_back(options.output_file);
  }
  if (!options.svg_file.empty()) {
    write_atomically(options.svg_file, fit_chart(report));
    report.written.push_back(options.svg_file);
  }
  return report;
}

}  // namespace tempod::inline ctl
