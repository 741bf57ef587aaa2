// The quality and speed of tables, beside their targets. The workload is synthetic and seeded, in
// DeepSeek-V3's shape. Makespans are modelled; solve times are measured on one thread.
#include <fmt/core.h>

#include <chrono>
#include <functional>
#include <map>

#include "daemon/solver/forecast/expected_makespan.h"
#include "daemon/solver/forecast/makespan_sampler.h"
#include "daemon/solver/forecast/plan.h"
#include "tests/support/traffic.h"

namespace tempod {
namespace {

constexpr std::array kTokensPerRank{2, 8, 32, 128, 256, 512, 2048};
constexpr int kTopK = 8;
const Cluster kOneNode{kDefaultCost};

struct Shape {
  int ranks = 32;
  int slots = 320;
  int experts = 256;
};

struct Layer {
  Layer(int seed, Shape shape, int tokens_per_rank)
      : traffic(seed, shape.experts, tokens_per_rank * shape.ranks * kTopK),
        placement(traffic.placement(shape.ranks, shape.slots)) {}

  Traffic traffic;
  Placement placement;
};

double microseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

void print_target(std::string_view measure, double value, double target) {
  fmt::print("{:<58}{:>9.4g}  target <= {:<6g}{}\n", measure, value, target,
             value <= target ? "met" : "MISSED");
}

struct Contender {
  std::string_view name;
  Policy policy;
  bool portable = false;
  std::map<int, std::vector<double>> ratios = {};  // by tokens a rank
  std::vector<double> all_ratios = {};
  std::vector<double> solve_us = {};

  void run(const Layer& layer, int tokens_per_rank, const History& past,
           const MakespanSampler& later, double uniform_us) {
    Shares shares;
    solve_us.push_back(microseconds([&] {
      shares = portable
                   ? fit_expected(layer.placement, kOneNode, Window::all(past), Simd::kPortable)
                   : fit_shares(policy, layer.placement, kOneNode, past);
    }));
    all_ratios.push_back(later.mean_makespan(shares) / uniform_us);
    ratios[tokens_per_rank].push_back(all_ratios.back());
  }
};

void compare_policies() {
  std::vector<Contender> contenders{{"token-lp", Policy::kTokenLp},
                                    {"metro", Policy::kMetro},
                                    {"tempo-fast", Policy::kTempoFast},
                                    {"tempo, portable", Policy::kTempo, true},
                                    {"tempo", Policy::kTempo}};
  constexpr std::array<Shape, 4> kShapes{{{8, 288}, {32, 288}, {32, 320}, {64, 320}}};
  for (int seed = 0; seed < 280; ++seed) {
    const int tokens_per_rank = kTokensPerRank[seed % kTokensPerRank.size()];
    Layer layer(seed, kShapes[seed % kShapes.size()], tokens_per_rank);
    const History past = layer.traffic.history(kHistoryBatches);
    const History future = layer.traffic.history(128);
    const MakespanSampler later(layer.placement, kOneNode, Window::all(future));
    const double uniform_us =
        later.mean_makespan(fit_shares(Policy::kUniform, layer.placement, kOneNode, past));
    for (Contender& contender : contenders)
      contender.run(layer, tokens_per_rank, past, later, uniform_us);
  }

  fmt::print("Makespan on later batches over the uniform split's; 280 layers, 8 to 64 ranks\n");
  fmt::print("{:<16}", "tokens a rank");
  for (const int tokens : kTokensPerRank) fmt::print("{:>7}", tokens);
  fmt::print("{:>8}{:>8}{:>11}\n", "mean", "worst", "median us");
  for (const Contender& contender : contenders) {
    fmt::print("{:<16}", contender.name);
    for (const int tokens : kTokensPerRank)
      fmt::print("{:>7.3f}", mean(contender.ratios.at(tokens)));
    fmt::print("{:>8.4f}{:>8.3f}{:>11.0f}\n", mean(contender.all_ratios),
               std::ranges::max(contender.all_ratios), median(contender.solve_us));
  }

  const Contender& tempo = contenders[4];
  const Contender& portable = contenders[3];
  const double best_peer = std::min({mean(contenders[0].all_ratios), mean(contenders[1].all_ratios),
                                     mean(contenders[2].all_ratios)});
  fmt::print("\n");
  print_target("tempo's makespan over the best peer's", mean(tempo.all_ratios) / best_peer, 1);
  print_target("tempo's worst makespan over the uniform split's",
               std::ranges::max(tempo.all_ratios), 1.005);
  print_target("a table from nothing, median us", median(tempo.solve_us), 1000);
  print_target("portable makespan over vector", mean(portable.all_ratios) / mean(tempo.all_ratios),
               1.001);
  if (best_simd() == Simd::kPortable) return;
  print_target("vector time over portable", median(tempo.solve_us) / median(portable.solve_us), 1);
}

struct LoopTimes {
  double first_us;
  double warm_us;  // the mean
  double changed;  // the part of warm refreshes that changed a table
};

// Times refreshes of all of a model's layers.
LoopTimes run_loop(int layers, Shape shape, int tokens_per_rank, int nodes) {
  constexpr int kRefreshes = 8;
  const Cluster cluster{.cost = kDefaultCost, .ranks_per_node = shape.ranks / nodes};
  const std::vector<double> parts(nodes, 1.0 / nodes);
  std::vector<Layer> model;
  model.reserve(layers);
  for (int seed = 0; seed < layers; ++seed) model.emplace_back(seed, shape, tokens_per_rank);
  std::vector<History> histories(layers, History(shape.experts, nodes));
  std::vector<Plan> plans(layers);
  std::vector<double> times;
  int changes = 0;
  for (int refresh = 0; refresh <= kRefreshes; ++refresh) {
    for (int i = 0; i < layers; ++i) {
      model[i].traffic.record(histories[i], refresh == 0 ? kHistoryBatches : kRefreshBatches,
                              parts);
    }
    std::vector<Plan> next(layers);
    times.push_back(microseconds([&] {
      for (int i = 0; i < layers; ++i) {
        next[i] = refresh_plan(Policy::kTempo, Baseline::kUniform, model[i].placement, cluster,
                               histories[i], refresh == 0 ? nullptr : &plans[i]);
      }
    }));
    for (int i = 0; i < layers && refresh > 0; ++i) changes += next[i].table != plans[i].table;
    plans = std::move(next);
  }
  return {times[0], mean({times.begin() + 1, times.end()}), 1.0 * changes / (kRefreshes * layers)};
}

void time_refreshes() {
  constexpr int kLayers = 58;
  constexpr int kWideLayers = 10;
  fmt::print("\nA refresh of {} layers, 32 ranks, 320 slots; 10x is 320 ranks, 3,200 slots\n",
             kLayers);
  fmt::print("{:<14}{:>9}{:>9}{:>9}{:>13}{:>10}{:>10}\n", "tokens a rank", "first ms", "warm ms",
             "changed", "4 nodes, ms", "10x first", "10x warm");
  double warm_ms = 0;
  double nodes_ms = 0;
  double growth = 0;
  for (const int tokens : kTokensPerRank) {
    const LoopTimes usual = run_loop(kLayers, {}, tokens, 1);
    const LoopTimes nodes = run_loop(kLayers, {}, tokens, 4);
    const LoopTimes wide = run_loop(kWideLayers, {320, 3200, 2560}, tokens, 1);
    const double first_growth = wide.first_us / kWideLayers / (usual.first_us / kLayers);
    const double warm_growth = wide.warm_us / kWideLayers / (usual.warm_us / kLayers);
    fmt::print("{:<14}{:>9.1f}{:>9.1f}{:>8.1f}%{:>13.1f}{:>9.1f}x{:>9.1f}x\n", tokens,
               usual.first_us / 1000, usual.warm_us / 1000, 100 * usual.changed,
               nodes.warm_us / 1000, first_growth, warm_growth);
    warm_ms = std::max(warm_ms, usual.warm_us / 1000);
    nodes_ms = std::max(nodes_ms, nodes.warm_us / 1000);
    growth = std::max({growth, first_growth, warm_growth});
  }
  fmt::print("\n");
  print_target("a warm refresh at the slowest batch size, ms", warm_ms, 10);
  print_target("the same on 4 nodes, ms", nodes_ms, 10);
  print_target("time for 10x the ranks, slots and experts, at worst", growth, 15);
}

}  // namespace
}  // namespace tempod

int main() {
  fmt::print("Tables: synthetic workload, modelled makespans, measured solve times\n\n");
  try {
    tempod::compare_policies();
    tempod::time_refreshes();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "forecast_bench: %s\n", error.what());
    return 1;
  }
}
