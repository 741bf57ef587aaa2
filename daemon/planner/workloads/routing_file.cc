#include "daemon/planner/workloads/routing_file.h"

#include <fmt/core.h>

#include <filesystem>

#include "daemon/formats/input_file.h"
#include "daemon/formats/logical_count.h"
#include "daemon/formats/npy_header.h"
#include "daemon/formats/server_response.h"
#include "daemon/formats/torch_file.h"
#include "daemon/model/name_matching.h"
#include "daemon/planner/workloads/model_match.h"
#include "daemon/planner/workloads/sampled_workload.h"
#include "daemon/planner/workloads/scattered_workload.h"
#include "daemon/planner/workloads/trace_workload.h"

namespace tempod::inline planner {
namespace {

constexpr const char* kWanted = "a recorder dump (.pt or JSON) or routed experts (.npy)";
constexpr int kPickleFirstByte = 0x80;

void refuse_unread_formats(const std::string& extension, int first_byte) {
  if (extension == "yaml" || extension == "yml") {
    refuse("YAML holds a placement, with no routing data; give ", kWanted);
  }
  if (extension == "csv" || extension == "tsv") {
    refuse("tables of text are not read; give ", kWanted);
  }
  if (extension == "npz" || extension == "gz" || extension == "zip") {
    refuse("archives are not read; unpack it, and give ", kWanted);
  }
  if (first_byte == kPickleFirstByte) {
    refuse("it is a bare pickle; load it, and save it again with torch.save's defaults");
  }
}

Routing from_ids(RoutedExperts ids, const RoutingHints& hints) {
  const bool by_model = !hints.experts && hints.model != nullptr;
  const auto trace = std::make_shared<const Trace>(
      std::move(ids), by_model ? std::optional(hints.model->experts) : hints.experts);
  if (by_model) require_ids_of(*hints.model, *trace);
  return hints.same_tokens ? scattered_routing(trace) : trace_routing(trace);
}

Routing from_totals(LogicalCount record, const RoutingHints& hints,
                    std::vector<std::string>& assumed) {
  const std::optional<int> top_k = hints.top_k;
  for (std::vector<double>& row : record.totals) {
    if (const ModelConfig* model = hints.model;
        model != nullptr && std::ssize(row) == model->experts + model->zero_experts) {
      row.resize(model->experts);
    }
  }
  std::string origin = "real totals";
  if (record.steps > 1) origin += fmt::format(" of {} steps", record.steps);
  origin += dense_layers_note(record.dense);
  if (!top_k) {
    assumed.push_back(fmt::format("top-{}", kAssumedTopK));
    origin += ", " + assumed.back() + " assumed";
  }
  Routing routing = sampled_routing(std::move(record.totals), top_k.value_or(kAssumedTopK), origin);
  routing.dense = std::move(record.dense);
  return routing;
}

}  // namespace

Routing read_routing(const std::string& path, const RoutingHints& hints,
                     std::vector<std::string>& assumed) {
  std::ifstream input = open_input(path);
  return naming(path, [&] {
    const std::string extension = folded(std::filesystem::path(path).extension().string());
    const int first_byte = input.peek();
    refuse_unread_formats(extension, first_byte);
    if (extension == "npy" || first_byte == kNpyFirstByte) {
      return from_ids(RoutedExperts(path, hints.model), hints);
    }
    if (first_byte == EOF) refuse("it is empty");
    const bool is_zip = extension == "pt" || first_byte == kZipFirstByte;
    try {
      return from_totals(is_zip ? read_logical_count_pt(path) : read_logical_count(input), hints,
                         assumed);
    } catch (const IsServerResponse&) {
      if (!input.seekg(0)) refuse("a server's response is read twice, so it must not be a pipe");
      return from_ids(read_server_responses(input, hints.model), hints);
    }
  });
}

}  // namespace tempod::inline planner
