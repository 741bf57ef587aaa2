// One launch of a mock engine, with a connection for each rank. One thread drives them all.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tests/bench/load/count_pool.h"
#include "tests/bench/load/daemon.h"
#include "tests/bench/load/rank.h"

namespace tempod::load {

inline constexpr int kRanksPerNode = 8;
// As DeepSeek serves the model.
inline constexpr int kSpareSlots = 32;

enum class Link { kShm, kUnixGrpc, kTcp };

struct LaunchOptions {
  std::string group = "load";
  int number = 0;  // its id, and the seed of its traffic
  Link link = Link::kShm;
  int ranks = kRanksPerNode;
  int spare_slots = kSpareSlots;  // at least, since all ranks have the same number
  std::vector<int> sizes;         // in tokens a rank; steps go through them in random orders
};

class Launch {
 public:
  // The ranks start to connect.
  Launch(LaunchOptions plan, const Daemon& daemon, const CountPool& pool, LeaseStats& leases);
  Launch(const Launch&) = delete;
  ~Launch();

  bool accepted() const;
  // Returns the step's size class.
  int step();
  // tempod may ask for only one step in n.
  int steps_sent() const { return steps_sent_; }
  // Returns the size classes in which some rank got new rows.
  SizeClasses exchange();
  void rebalance();
  // The rank leaves if it is connected, and else comes back.
  void toggle_connection(int rank);

 private:
  void record_lag();

  const LaunchOptions plan_;
  const Endpoint endpoint_;
  const GroupShape shape_;
  const CountPool& pool_;
  LeaseStats& leases_;
  Random random_;
  std::uint64_t steps_ = 0;
  int steps_sent_ = 0;
  std::vector<int> sizes_to_come_;
  std::map<std::uint64_t, Clock::time_point> first_seen_;  // of versions that some rank lacks
  std::vector<Placement> placements_;
  std::vector<std::optional<Rank>> ranks_;
};

}  // namespace tempod::load
