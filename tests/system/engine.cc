#include "tests/system/engine.h"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <sstream>

#include "proto/base/eventually.h"
#include "tests/support/random_layer.h"

namespace tempod {

Engine::Engine(const Daemon& daemon, int transport, std::string name, std::string launch, int ranks)
    : daemon_(daemon),
      transport_(transport),
      name_(std::move(name)),
      launch_(std::move(launch)),
      random_(std::hash<std::string>()(name_ + launch_)) {
  for (int layer = 0; layer < kLayers; ++layer) rebalance(layer);
  for (int rank = 0; rank < ranks; ++rank) start_rank(rank);
  if (daemon.process) REQUIRE(eventually([this] { return all_connected(); }));
}

void Engine::start_rank(int rank, const std::string& socket) {
  std::vector<std::string> arguments{program("tests/rank"),
                                     socket.empty() ? daemon_.socket : socket, name_, launch_};
  for (const int number : {rank, kRanks, kLayers, kExperts, kSlots, transport_, ranks_per_node}) {
    arguments.push_back(std::to_string(number));
  }
  ranks_[rank].emplace(arguments);
  for (int layer = 0; layer < kLayers; ++layer) place(rank, layer);
}

void Engine::kill_rank(int rank) { ranks_[rank].reset(); }

Engine::Stats Engine::stats(int rank) {
  process(rank).write("stats\n");
  std::istringstream line(process(rank).read_line());
  Stats stats;
  line >> stats.connected >> stats.received_version >> stats.layers_on_table;
  std::getline(line, stats.error);
  return stats;
}

bool Engine::all_connected() {
  return std::ranges::all_of(running(), [this](int rank) { return stats(rank).connected; });
}

void Engine::rebalance(int layer) {
  phy2log_[layer] = random_phy2log(kExperts, kSlots, random_);
  for (const int rank : running()) place(rank, layer);
}

void Engine::place(int rank, int layer) {
  process(rank).write(fmt::format("place {} {}\n", layer, fmt::join(phy2log_[layer], " ")));
  REQUIRE(process(rank).read_line() == "0");
}

void Engine::step() {
  only_lowest_.fill(true);
  for (const int rank : running()) {
    Row ids(kLayers * kTokens);
    for (auto& id : ids)
      id = static_cast<int>(std::min(random_() % kExperts, random_() % kExperts));
    process(rank).write(
        fmt::format("step {} {} {} {}\n", steps_, kRanks * kTokens, kTokens, fmt::join(ids, " ")));
    std::istringstream slots(process(rank).read_line());
    Row experts_reached;
    for (int slot = 0; slots >> slot;) {
      const int layer = static_cast<int>(experts_reached.size()) / kTokens;
      const Row& phy2log = phy2log_.at(layer);
      experts_reached.push_back(phy2log.at(slot));
      only_lowest_[layer] &= std::ranges::find(phy2log, phy2log[slot]) == phy2log.begin() + slot;
    }
    REQUIRE(experts_reached == ids);
    for (int i = 0; i < std::ssize(ids); ++i) ++routed_[i / kTokens][ids[i]];
  }
  ++steps_;
}

void Engine::play_unchecked(int steps) {
  for (int i = 0; i < steps; ++i) step();
  // Link threads drop these steps at their next poll, or send them if they have connected by then.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
}

void Engine::play(int steps) {
  const Json before = status();
  routed_ = {};
  for (int played = 1; played <= steps; ++played) {
    step();
    // A burst must fit the client's ring, which drops steps rather than wait.
    if (played % 8 != 0 && played != steps) continue;
    const int expected = before["steps_recorded"].get<int>() + played;
    REQUIRE(eventually([&] { return status()["steps_recorded"] == expected; }));
  }
  const Json after = status();
  decltype(routed_) counted{};
  for (int layer = 0; layer < kLayers; ++layer) {
    for (int expert = 0; expert < kExperts; ++expert) {
      counted[layer][expert] = after["counts"][layer]["logical_count"][expert].get<double>() -
                               before["counts"][layer]["logical_count"][expert].get<double>();
    }
  }
  REQUIRE(counted == routed_);
}

void Engine::await_tables() {
  REQUIRE(eventually([this] {
    const Json group = status();
    return group["solves_pending"] == 0 && std::ranges::all_of(running(), [&](int rank) {
             return stats(rank).received_version >= group["table_version"].get<std::uint64_t>();
           });
  }));
}

int Engine::layers_on_table() {
  int fewest = kLayers;
  for (const int rank : running()) fewest = std::min(fewest, stats(rank).layers_on_table);
  return fewest;
}

std::vector<int> Engine::running() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < kRanks; ++rank) {
    if (ranks_[rank]) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace tempod
