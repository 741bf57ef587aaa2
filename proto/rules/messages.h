// What a rank and tempod tell each other, whichever transport carries it. See docs/protocol.md.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "proto/rules/baseline.h"
#include "proto/rules/hardware.h"
#include "proto/rules/same_step.h"

namespace tempod {

using Clock = std::chrono::steady_clock;

// The protocols that this release speaks. tempod serves 1 for good; see docs/operations.md.
inline constexpr std::uint32_t kOldestProtocol = 1;
inline constexpr std::uint32_t kProtocolVersion = 2;
inline constexpr std::uint32_t kSameStepProtocol = 2;  // the first that has it
inline constexpr int kMaxNameLength = 63;
inline constexpr int kMaxReasonLength = 127;
inline constexpr int kMaxLeaseMs = 60'000;

// In the C ABI and on the wire, a field that is 0 takes its default.
template <typename Number>
constexpr Number or_else(Number value, Number otherwise) {
  return value != 0 ? value : otherwise;
}

// The same on all ranks of a group. A source is a set of ranks that hold the same tokens, and a
// reporter is a rank that talks to tempod.
struct GroupShape {
  int ranks = 0;
  int ranks_per_node = 0;
  int layers = 0;
  int experts = 0;
  int slots = 0;
  int micro_batches = 1;
  Baseline baseline = Baseline::kUniform;
  int ranks_per_source = 1;    // consecutive ranks that hold the same tokens
  int ranks_per_reporter = 1;  // consecutive ranks whose first one talks to tempod for them all
  bool same_step = false;      // its kernels can search, and its ranks compare checksums

  bool has_same_tokens() const { return ranks_per_source == ranks && ranks > 1; }
  int nodes() const { return (ranks + ranks_per_node - 1) / ranks_per_node; }
  // How many ranks `reporter` speaks for, itself included.
  int ranks_behind(int reporter) const { return std::min(ranks_per_reporter, ranks - reporter); }
  // One rank's counts for one step: [micro_batches][layers][experts].
  std::size_t step_counts() const {
    return static_cast<std::size_t>(micro_batches) * layers * experts;
  }

  void validate() const {
    check_layer_shape(ranks, experts, slots);
    require_range("ranks_per_node", ranks_per_node, 1, kMaxRanks);
    require_range("layers", layers, 1, kMaxLayers);
    require_range("layers times slots", layers * slots, 1, kMaxLayerSlots);
    require_range("micro_batches", micro_batches, 1, kMaxMicroBatches);
    require_range("baseline", static_cast<std::uint32_t>(baseline), 0, 1);
    require_range("nodes times micro_batches times layers times experts",
                  static_cast<long long>(step_counts()) * nodes(), 1, kMaxGroupCounts);
    require_range("ranks_per_source", ranks_per_source, 1, ranks);
    require_range("ranks_per_reporter", ranks_per_reporter, ranks_per_source, ranks);
    if (ranks % ranks_per_source != 0 || ranks_per_reporter % ranks_per_source != 0 ||
        (nodes() > 1 && ranks_per_node % ranks_per_reporter != 0)) {
      refuse("sources of ", ranks_per_source, " ranks, reported ", ranks_per_reporter,
             " ranks at a time, do not divide ", ranks, " ranks with ", ranks_per_node, " a node");
    }
    if (ranks_per_source > 1 && baseline != Baseline::kUniform) {
      refuse("ranks that hold the same tokens have no nearest replica; use the uniform baseline");
    }
    if (same_step && !has_same_tokens()) {
      refuse("same-step dispatch needs several ranks that all hold the same tokens");
    }
  }

  bool operator==(const GroupShape&) const = default;
};

// Names go into logs, tables and configuration keys, so they are kept plain.
inline void check_name(const char* what, const std::string& name) {
  const auto plain = [](char character) { return character > ' ' && character <= '~'; };
  if (name.empty() || name.size() > kMaxNameLength || !std::ranges::all_of(name, plain)) {
    refuse(what, " must be 1 to ", kMaxNameLength, " ASCII characters, with no spaces");
  }
}

inline bool is_printable(const std::string& text) {
  return std::ranges::all_of(text, [](char each) { return each >= ' ' && each <= '~'; });
}

// For tempod: the newest protocol that it has in common with a client.
inline std::uint32_t agree_on_protocol(std::uint32_t oldest, std::uint32_t newest) {
  const std::uint32_t agreed = std::min(newest, kProtocolVersion);
  if (agreed < std::max(oldest, kOldestProtocol)) {
    refuse("the client speaks protocols ", oldest, " to ", newest, " and tempod speaks ",
           kOldestProtocol, " to ", kProtocolVersion, "; upgrade ",
           oldest > kProtocolVersion ? "tempod" : "the client");
  }
  return agreed;
}

// For the client.
inline void check_agreed_protocol(std::uint32_t agreed) {
  if (agreed < kOldestProtocol || agreed > kProtocolVersion) {
    refuse("tempod chose protocol ", agreed, " and this client speaks ", kOldestProtocol, " to ",
           kProtocolVersion, "; use a tempod at least as new as the client");
  }
}

// A rank's first message on a connection.
struct Hello {
  std::string group;
  std::string launch;
  int rank = 0;
  GroupShape shape;
  Hardware hardware = {};
  std::string client_version = {};
  std::string engine = {};                    // its name and version
  std::uint32_t protocol = kProtocolVersion;  // in tempod, the one agreed on
  std::string tables_only = {};               // why ranks with the same tokens do not search

  void validate() const {
    check_name("the group's name", group);
    check_name("the launch id", launch);
    shape.validate();
    require_range("rank", rank, 0, shape.ranks - 1);
    if (rank % shape.ranks_per_reporter != 0) {
      refuse("rank ", rank, " is not the first of its ", shape.ranks_per_reporter,
             ", which alone reports for them");
    }
    hardware.validate();
    if (!is_printable(hardware.gpu + hardware.dtype + hardware.kernel)) {
      refuse("the names of the GPU, the data type and the kernel must be printable ASCII");
    }
    require_short("the client's version", client_version, kMaxNameLength);
    require_short("the engine's name", engine, kMaxNameLength);
    if (!is_printable(client_version + engine)) {
      refuse("the client's version and the engine's name must be printable ASCII");
    }
    require_short("tables_only", tables_only, kMaxReasonLength);
    if (!is_printable(tables_only)) refuse("tables_only must be printable ASCII");
  }
};

struct StepReport {
  std::uint64_t step = 0;
  std::uint64_t group_tokens = 0;
  std::span<const Count> counts;  // GroupShape::step_counts() of them
};

// What a rank routed by in its latest step. It is also the rank's heartbeat.
struct Ack {
  std::uint64_t version = 0;
  std::uint64_t layers_on_table = 0;
  std::uint64_t fallbacks = 0;  // how often it has lost its tables since it was opened
  std::uint64_t layers_searched = 0;
  Agreement agreement = 0;

  bool operator==(const Ack&) const = default;
};

struct StepTime {
  std::uint64_t step = 0;
  std::uint64_t group_tokens = 0;
  std::uint64_t version = 0;  // of the tables that it was routed by; 0 if none, or if unsure
  std::uint64_t nanoseconds = 0;
};

struct TableRow {
  int size_class = 0;
  int layer = 0;
  std::uint64_t epoch = 0;               // 0 withdraws the row: use the baseline
  std::vector<std::uint16_t> cuts = {};  // [slots]; see cuts.h
  SearchWords search = {};
};

// The rows that changed. Every update, an empty one too, renews the lease on all rows.
struct TableUpdate {
  std::uint64_t version = 0;
  std::uint64_t lease_ms = 0;
  std::vector<TableRow> rows = {};
  std::uint32_t sample_every = 1;             // tempod ignores other steps; see sampling.h
  bool wants_times = false;                   // a StepTime for each sampled step
  std::uint32_t protocol = kProtocolVersion;  // the one agreed on
};

}  // namespace tempod
