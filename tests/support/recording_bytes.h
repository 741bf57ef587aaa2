// Writes recordings for tests.
#pragma once

#include "proto/grpc/convert.h"
#include "tests/support/pt_bytes.h"

namespace tempod {

inline std::string recording_bytes(const std::vector<std::string>& entries) {
  std::string file = "tempod recording 1\n";
  for (const std::string& entry : entries) file += little_endian(entry.size(), 4) + entry;
  return file;
}

// A snapshot, the last layer's placement, and equal steps.
inline std::vector<std::string> recording_entries(const GroupShape& shape, int steps,
                                                  const std::vector<double>& speeds = {}) {
  v1::Recorded entry;
  *entry.mutable_snapshot()->mutable_group() = to_proto(Hello{"g", "l", 0, shape});
  entry.mutable_snapshot()->set_profile_json(
      R"({"version":1,"name":"p","origin":"paper","costs":[{"cost":{"a":1,"b":1,"c":1,"beta":1}}]})");
  entry.mutable_snapshot()->mutable_speeds()->Add(speeds.begin(), speeds.end());
  std::vector<std::string> entries{entry.SerializeAsString()};
  v1::Placement& placement = *entry.mutable_placement();
  placement.set_layer(shape.layers - 1);
  for (int slot = 0; slot < shape.slots; ++slot) placement.add_phy2log(slot % shape.experts);
  entries.push_back(entry.SerializeAsString());
  v1::RecordedStep& step = *entry.mutable_step();
  step.set_ranks(shape.ranks);
  step.set_group_tokens(shape.micro_batches * shape.nodes() * shape.experts);
  step.mutable_counts()->Resize(static_cast<int>(shape.step_counts()) * shape.nodes(), 2);
  entries.insert(entries.end(), steps, entry.SerializeAsString());
  return entries;
}

}  // namespace tempod
