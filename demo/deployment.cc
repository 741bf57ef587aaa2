#include "demo/deployment.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>
#include <thread>

namespace tempod {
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
      socket_(folder_.path("tempod.sock")),
      daemon_({program("tempod"), "--socket", socket_, "--config",
               folder_.write("tempod.toml", "log_level = \"warning\"\n")}) {
  await("tempod listens", [this] { return std::filesystem::exists(socket_); });
  const int ranks = scenario.workload->ranks();
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<std::string> arguments{program("tempod-demo"), "--engine-rank",
                                       std::to_string(rank), "--socket", socket_};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    engines_.emplace_back(arguments);
  }
  for (Process& engine : engines_) device_ = engine.read_line();
  await_group("all ranks have joined",
              [ranks](const Json& group) { return group["connected"].size() == ranks; });
}

double Deployment::play(int batch) {
  if (steps_ % kMostUnsentSteps == 0) await_steps();
  for (Process& engine : engines_) engine.write(fmt::format("step {} {}\n", steps_, batch));
  ++steps_;
  const std::vector<Placement>& placements = scenario_.placements;
  const std::size_t slots = placements.front().slots();
  std::vector<Count> total(placements.size() * slots);
  std::vector<Count> from_rank(total.size());
  for (Process& engine : engines_) {
    engine.read(std::as_writable_bytes(std::span(from_rank)));
    std::ranges::transform(total, from_rank, total.begin(), std::plus());
  }
  double sum_us = 0;
  for (std::size_t layer = 0; layer < placements.size(); ++layer) {
    sum_us += makespan(placements[layer], scenario_.cluster,
                       std::span(total).subspan(layer * slots, slots));
  }
  return sum_us / static_cast<double>(placements.size());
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

}  // namespace tempod
