#include "daemon/replay/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "daemon/formats/input_file.h"
#include "daemon/formats/logical_count.h"
#include "daemon/formats/npy_header.h"
#include "daemon/replay/sampled_workload.h"
#include "daemon/replay/trace_workload.h"
#include "daemon/solver/place/eplb.h"

namespace tempod {
namespace {

void validate(const ScenarioOptions& options) {
  require_range("--ranks", options.ranks, 1, kMaxRanks);
  require_range("--tokens-per-rank", options.tokens_per_rank, 1, kMaxTokensPerRank);
  require_range("the tokens of a batch, over all ranks,",
                std::int64_t{options.ranks} * options.tokens_per_rank, 1,
                std::numeric_limits<Count>::max());
  require_range("--steps", options.judged_steps, 1, kMaxJudgedSteps);
  if (options.slots) require_range("--slots", *options.slots, 1, kMaxSlots);
  if (options.top_k) require_range("--top-k", *options.top_k, 1, kMaxTopK);
  if (options.experts) require_range("--experts", *options.experts, 1, kMaxExperts);
  options.cluster.validate(options.ranks);
}

void refuse_unread_formats(const std::filesystem::path& extension) {
  if (extension == ".pt") {
    refuse(".pt dumps are not read yet; convert it with json.dump({'logical_count': ",
           "torch.load(path, weights_only=True)['logical_count'].tolist()}, file)");
  }
  if (extension == ".yaml" || extension == ".yml") {
    refuse("YAML holds a placement, with no routing data; give logical_count JSON or a .npy");
  }
  if (extension == ".csv" || extension == ".tsv") {
    refuse("tables of text are not read; give logical_count JSON or a .npy");
  }
  if (extension == ".npz" || extension == ".gz" || extension == ".zip") {
    refuse("archives are not read; unpack it, and give the logical_count JSON or the .npy");
  }
}

std::unique_ptr<Workload> from_totals(std::vector<std::vector<double>> totals,
                                      const std::string& origin, const ScenarioOptions& options) {
  return sampled_workload(std::move(totals),
                          options.top_k.value_or(options.model_top_k.value_or(kAssumedTopK)),
                          {options.ranks, options.tokens_per_rank}, origin);
}

std::unique_ptr<Workload> from_file(std::istream& input, const ScenarioOptions& options,
                                    std::vector<std::string>& assumed) {
  const std::filesystem::path extension = std::filesystem::path(options.file).extension();
  refuse_unread_formats(extension);
  if (extension == ".npy" || input.peek() == kNpyFirstByte) {
    return trace_workload(options.file, options.experts, {options.ranks, options.tokens_per_rank},
                          kWarmUpSteps + options.judged_steps);
  }
  if (input.eof()) refuse("it is empty");
  LogicalCount record = read_logical_count(input);
  std::string origin = "real totals";
  if (record.steps > 1) origin += fmt::format(" of {} steps", record.steps);
  if (record.dense_layers > 0) {
    origin += fmt::format(" (dense layers dropped: {})", record.dense_layers);
  }
  if (!options.top_k && !options.model_top_k) {
    assumed.push_back(fmt::format("top-{}", kAssumedTopK));
    origin += ", " + assumed.back() + " assumed";
  }
  return from_totals(std::move(record.totals), origin, options);
}

std::unique_ptr<Workload> load(const ScenarioOptions& options, std::vector<std::string>& assumed) {
  if (options.file.empty()) {
    return from_totals(synthetic_totals(), "synthetic totals of DeepSeek-V3's shape", options);
  }
  std::ifstream input = open_input(options.file);
  return naming(options.file, [&] { return from_file(input, options, assumed); });
}

void require_agreement(const char* flag, std::optional<int> given, int found) {
  if (given.value_or(found) != found) {
    refuse(flag, " is ", *given, ", but the routing data has ", found, "; leave the flag out");
  }
}

}  // namespace

int default_slots(int experts, int ranks) {
  return (experts + std::max(experts / 8, 2 * ranks) + ranks - 1) / ranks * ranks;
}

Scenario make_scenario(const ScenarioOptions& options) {
  validate(options);
  Scenario scenario{.cluster = options.cluster, .judged_steps = options.judged_steps};
  scenario.workload = load(options, scenario.assumed);
  const Workload& workload = *scenario.workload;
  require_agreement("--top-k", options.top_k, workload.top_k());
  require_agreement("--experts", options.experts, workload.experts());

  const int slots = options.slots.value_or(default_slots(workload.experts(), options.ranks));
  if (!options.slots) scenario.assumed.push_back(fmt::format("{} slots", slots));
  require_range("layers times slots", std::int64_t{workload.layers()} * slots, 1, kMaxLayerSlots);
  for (int layer = 0; layer < workload.layers(); ++layer) {
    scenario.placements.push_back(eplb_placement(workload.totals(layer), options.ranks, slots));
  }
  return scenario;
}

}  // namespace tempod
