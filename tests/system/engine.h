// A group of real rank processes. It checks every id that they route against the placement that
// the rank was given, and keeps its own sum of what they should have counted.
#pragma once

#include <array>
#include <random>

#include "tests/system/daemon.h"

namespace tempod {

class Engine {
 public:
  static constexpr int kRanks = 4, kLayers = 3, kExperts = 12, kSlots = 20, kTokens = 32;
  using Row = std::vector<std::int32_t>;

  struct Stats {
    bool connected = false;
    std::uint64_t received_version = 0;
    int layers_on_table = 0;
    std::string error;
  };

  // Starts the first `ranks`, and waits until they have joined if tempod is running.
  Engine(const Daemon& daemon, int transport, std::string name = "main", std::string launch = "1",
         int ranks = kRanks);

  int ranks_per_node = kRanks;  // for the ranks that start from now on

  // By default on the daemon's own socket.
  void start_rank(int rank, const std::string& socket = "");
  void kill_rank(int rank);
  Process& process(int rank) { return *ranks_[rank]; }
  Stats stats(int rank);
  bool all_connected();

  // Gives a layer a new random placement, on every running rank.
  void rebalance(int layer);

  // Plays steps that tempod may not see.
  void play_unchecked(int steps);
  // Plays steps, and requires that tempod counts exactly their tokens.
  void play(int steps);
  // Waits until every running rank holds tempod's latest tables.
  void await_tables();

  // Of the latest step.
  int layers_on_table();  // the fewest of any rank
  bool used_only_lowest_replicas(int layer) const { return only_lowest_[layer]; }

  Json status() const { return daemon_.group(name_, launch_); }

 private:
  void place(int rank, int layer);
  void step();
  std::vector<int> running() const;

  const Daemon& daemon_;
  const int transport_;
  const std::string name_;
  const std::string launch_;
  std::mt19937 random_;
  std::array<std::optional<Process>, kRanks> ranks_;
  std::array<Row, kLayers> phy2log_;
  std::array<std::array<double, kExperts>, kLayers> routed_{};
  std::array<bool, kLayers> only_lowest_{};
  int steps_ = 0;
};

}  // namespace tempod
