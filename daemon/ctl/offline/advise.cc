// tempoctl advise: what tempod would gain, before it is deployed.
#include <fmt/format.h>

#include <memory>

#include "daemon/ctl/offline/advise/report.h"
#include "daemon/ctl/offline/commands.h"
#include "daemon/ctl/text/text_table.h"
#include "proto/base/error.h"

namespace tempod::inline ctl {
namespace {

struct AdviseFlags {
  SetupFlags setup;
  std::vector<int> sizes;
  std::optional<double> expert_share;
  std::optional<int> layers;
  bool json = false;
};

AdviceOptions options_of(const AdviseFlags& flags, ChosenSetup& chosen) {
  AdviceOptions options{.baseline = chosen.baseline, .layers = flags.layers};
  options.tradeoff.slot_gigabytes = chosen.slot_gigabytes();
  std::vector<std::string>& assumed = chosen.setup.assumed;
  if (!flags.setup.names_routing()) {
    assumed.emplace(assumed.begin(),
                    "synthetic routing, as uneven as DeepSeek-V3's (give yours as FILE)");
  }
  if (chosen.setup.is_eplb) assumed.emplace_back("EPLB's placement (--placement)");
  if (flags.sizes.empty() && !chosen.sizes.empty()) {
    options.sizes = chosen.sizes;
    std::ranges::sort(options.sizes);
  } else if (flags.sizes.empty()) {
    assumed.push_back(
        fmt::format("steps of {} tokens a rank, which count alike (--tokens-per-rank)",
                    fmt::join(options.sizes, ", ")));
  } else {
    options.sizes = flags.sizes;
  }
  if (flags.expert_share) {
    options.tradeoff.expert_share = *flags.expert_share;
  } else {
    assumed.push_back(fmt::format(
        "that experts take {:.0f} to {:.0f}% of a step, as in the TEMPO paper (--expert-share)",
        100 * kLowExpertShare, 100 * kHighExpertShare));
  }
  return options;
}

int run(const AdviseFlags& flags) {
  if (!flags.setup.names_routing() && flags.setup.profile.model_file.empty()) {
    refuse("give the model's config.json with --model, routing data as FILE, or both");
  }
  if (const double share = flags.expert_share.value_or(1); !(share > 0 && share <= 1)) {
    refuse("--expert-share is ", share, "; it must be above 0 and at most 1, as in 0.4");
  }
  ChosenSetup chosen = flags.setup.choose();
  const AdviceOptions options = options_of(flags, chosen);
  const AdviceReport report{chosen, options, flags.expert_share.has_value(),
                            advise(chosen.setup, options)};
  print_report(flags.json ? report.json() : report.text());
  return 0;
}

}  // namespace

Command advise_command() {
  const auto flags = std::make_shared<AdviseFlags>();
  flags->setup.scenario.drift = kAssumedDrift;
  return {
      .name = "advise",
      .summary = "Says what tempod would gain for a model, and what to do next. Needs no daemon.",
      .example = "tempoctl advise dump.pt --model config.json --gpu H200 --ranks 32 --slots 320",
      .options = flags->setup.options(
          {{"--tokens-per-rank",
            "The batch sizes that you serve (default: a group's own, else 8,32,128,512)",
            &flags->sizes},
           {"--expert-share", "The experts' part of a step (default: 0.27 to 0.51)",
            &flags->expert_share},
           {"--layers", "Layers to play (default: what fits in a few seconds)", &flags->layers},
           {"--json", "Print one JSON object", &flags->json}}),
      .run = [flags] { return run(*flags); },
      .to_shrink = "fewer --layers, --ranks, --slots or --steps"};
}

}  // namespace tempod::inline ctl
