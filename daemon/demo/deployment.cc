#include "daemon/demo/deployment.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "daemon/demo/engine.h"

namespace tempod::inline demo {
namespace {

using Json = nlohmann::json;

// Steps with no experts to run can outpace a client, which drops those past 16.
constexpr int kMostUnsentSteps = 8;

std::string program(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

template <typename Condition>
void await(const char* what, Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(fmt::format("gave up waiting until {}", what));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

Deployment::Deployment(const Scenario& scenario, const std::vector<std::string>& flags)
    : scenario_(scenario),
      stock_(scenario.placements.front().ranks(), scenario.workload->experts()),
      socket_(folder_.path("tempod.sock")),
      daemon_({program("tempod"), "--socket", socket_, "--config",
               folder_.write("tempod.toml", "log_level = \"warning\"\n")}) {
  await("tempod listens", [this] { return std::filesystem::exists(socket_); });
  const int ranks = scenario.placements.front().ranks();
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<std::string> arguments{program("tempod-demo"), "--engine-rank",
                                       std::to_string(rank), "--socket", socket_};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    engines_.emplace_back(arguments);
  }
  for (Process& engine : engines_) device_ = engine.read_line();
  await_group("all ranks have joined",
              [ranks](const Json& group) { return group["ranks_connected"] == ranks; });
}

Played Deployment::play(int batch) {
  if (steps_ % kMostUnsentSteps == 0) await_steps();
  for (Process& engine : engines_) engine.write(fmt::format("step {} {}\n", steps_, batch));
  ++steps_;
  carry_collectives();
  const Workload& workload = *scenario_.workload;
  std::vector<Count> total(workload.layers() * scenario_.placements.front().slots());
  std::vector<Count> from_rank(total.size());
  std::optional<Routed> first;
  for (Process& engine : engines_) {
    Routed routed{};
    engine.read(std::as_writable_bytes(std::span(&routed, 1)));
    engine.read(std::as_writable_bytes(std::span(from_rank)));
    if (!first || !workload.has_same_tokens()) {
      std::ranges::transform(total, from_rank, total.begin(), std::plus());
    } else if (routed.hash != first->hash) {
      throw std::logic_error("ranks with the same tokens picked different slots");
    }
    if (!first) first = routed;
  }
  Played played = modelled(total);
  played.searched_share = static_cast<double>(first->layers_searched) / workload.layers();
  return played;
}

void Deployment::carry_collectives() {
  while (true) {
    std::set<std::string> calls;
    for (Process& engine : engines_) calls.insert(engine.read_line());
    if (calls.size() > 1) throw std::logic_error("the ranks made different collective calls");
    const std::string& call = *calls.begin();
    if (call == "routed") return;

    const bool reduces = call.starts_with("reduce");
    const std::size_t bytes = std::stoul(call.substr(call.find(' ')));
    std::vector<std::uint32_t> result((bytes + 3) / 4), own(result.size());
    for (Process& engine : engines_) {
      engine.read(std::as_writable_bytes(std::span(own)).first(bytes));
      if (reduces || &engine == &engines_.front()) {
        std::ranges::transform(result, own, result.begin(), std::plus());
      }
    }
    for (Process& engine : engines_) engine.write({reinterpret_cast<char*>(result.data()), bytes});
  }
}

// `tokens` is [layers][slots].
Played Deployment::modelled(std::span<const Count> tokens) const {
  const auto layers = static_cast<double>(scenario_.placements.size());
  Played played;
  for (const Placement& placement : scenario_.placements) {
    std::vector<Count> counts(placement.experts());
    for (int expert = 0; expert < placement.experts(); ++expert) {
      for (const int slot : placement.replicas().of(expert)) counts[expert] += tokens[slot];
    }
    played.makespan_us +=
        makespan(placement, scenario_.cluster, tokens.first(placement.slots())) / layers;
    played.stock_us += stock_.makespan_us(scenario_.cluster, counts) / layers;
    tokens = tokens.subspan(placement.slots());
  }
  return played;
}

// It ends before an exchange, since only there do ranks with the same tokens take up new tables.
void Deployment::warm_up() {
  while ((steps_ + kWarmUpSteps) % kRefreshBatches != 0) play(0);
  for (int batch = 0; batch < kWarmUpSteps; ++batch) play(batch);
}

void Deployment::await_steps() const {
  await_group("tempod has every step", [this](const Json& group) {
    return group["steps_recorded"].get<int>() + group["steps_dropped"].get<int>() >= steps_;
  });
}

void Deployment::switch_to(Policy policy) {
  await_steps();
  tempoctl({"policy", std::string(name_of(policy))});
  const Json group = await_group("the tables are solved",
                                 [](const Json& each) { return each["solves_pending"] == 0; });
  for (Process& engine : engines_) {
    await("every rank has the tables", [&] {
      engine.write("version\n");
      return std::stoll(engine.read_line()) >= group["table_version"].get<long long>();
    });
    if (scenario_.workload->has_same_tokens()) break;  // the others get them by its broadcast
  }
}

std::string Deployment::tempoctl(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program("tempoctl"));
  arguments.insert(arguments.end(), {"--socket", socket_});
  const Finished finished = run_process(arguments);
  if (finished.status != 0) {
    throw std::runtime_error(finished.errors.substr(0, finished.errors.find('\n')));
  }
  return finished.output;
}

void Deployment::stop() {
  for (Process& engine : engines_) {
    if (engine.wait() != 0) throw std::runtime_error("an engine did not exit cleanly");
  }
  daemon_.signal(SIGTERM);
  if (daemon_.wait() != 0) throw std::runtime_error("tempod did not exit cleanly");
}

Json Deployment::await_group(const char* what, const std::function<bool(const Json&)>& is) const {
  Json groups;
  await(what, [&] {
    groups = Json::parse(tempoctl({"status", "--json"}))["groups"];
    return !groups.empty() && is(groups[0]);
  });
  return groups[0];
}

}  // namespace tempod::inline demo
