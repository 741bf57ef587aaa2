#include "tests/system/experiment/mock_engine.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "tests/support/id_batch.h"

namespace tempod {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

constexpr int kRanks = 2, kTokens = 512;
constexpr std::array<std::int32_t, 4> kPhy2log{0, 1, 0, 2};
constexpr Microseconds kStep{8000};

void require(tempod_result result) {
  if (result != TEMPOD_OK) throw std::runtime_error(tempod_last_error());
}

}  // namespace

MockEngine::MockEngine(const std::string& socket, int transport, double gain,
                       const std::string& group)
    : gain_(gain) {
  tempod_config config{};
  config.size = sizeof config;
  config.socket = socket.c_str();
  config.group = group.c_str();
  config.launch = "1";
  config.ranks = kRanks;
  config.layers = 1;
  config.experts = 3;
  config.slots = kPhy2log.size();
  config.transport = transport;
  for (; config.rank < kRanks; ++config.rank) {
    tempod_client* client = nullptr;
    require(tempod_open(&config, &client));
    ranks_.emplace_back(client, tempod_close);
    require(tempod_set_placement(client, 0, kPhy2log.data(), config.slots, nullptr));
  }
  thread_ = std::jthread([this](const std::stop_token& done) {
    while (!done.stop_requested()) paused ? std::this_thread::sleep_for(kStep) : step();
  });
}

void MockEngine::step() {
  const auto start = std::chrono::steady_clock::now();
  std::ptrdiff_t on_first_rank = 0;
  for (const auto& rank : ranks_) {
    std::array<std::int32_t, kTokens> ids{};
    std::fill_n(ids.begin(), kTokens / 2, 1);
    const tempod_batch batch = batch_of(ids);
    require(tempod_begin_step(rank.get(), step_, kRanks * kTokens, nullptr));
    require(tempod_route(rank.get(), 0, &batch, nullptr));
    on_first_rank += std::ranges::count_if(ids, [](int slot) { return slot < 2; });
  }
  balanced = on_first_rank < 0.6 * kRanks * kTokens;
  const double noise = std::uniform_real_distribution(0.9, 1.1)(random_);
  std::this_thread::sleep_for(kStep * noise * (balanced ? 1 - gain_ : 1));
  for (const auto& rank : ranks_) require(tempod_end_step(rank.get(), nullptr));
  ++step_;

  const std::lock_guard lock(mutex_);
  sums_[balanced].us += Microseconds(std::chrono::steady_clock::now() - start).count();
  ++sums_[balanced].steps;
}

double MockEngine::take_measured_gain() {
  const std::lock_guard lock(mutex_);
  const auto [uneven, even] = std::exchange(sums_, {});
  return 1 - (even.us / even.steps) / (uneven.us / uneven.steps);
}

}  // namespace tempod
