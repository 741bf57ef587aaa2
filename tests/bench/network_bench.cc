// What ranks over TCP send, and whether they keep their leases: real clients of DeepSeek-V3's shape
// in this process, and a real tempod on loopback.
#include <fmt/core.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <tempod.h>

#include <algorithm>
#include <random>
#include <thread>

#include "daemon/cli/command_line.h"
#include "daemon/cli/process.h"
#include "daemon/cli/scratch_folder.h"
#include "proto/common/error.h"
#include "tests/support/eventually.h"
#include "tests/support/id_batch.h"

namespace tempod {
namespace {

using namespace std::chrono_literals;

constexpr int kLayers = 58, kExperts = 256, kTopK = 8, kTokens = 16, kRanksPerNode = 8;
constexpr int kStepsPerSecond = 50;

struct Flags {
  std::string tempod = "build/bin/tempod";
  int port = 27433;
  int ranks = 144;
  int seconds = 15;
};

void require(tempod_result result) {
  if (result != TEMPOD_OK) refuse(tempod_last_error());
}

tempod_stats stats_of(const tempod_client* client) {
  tempod_stats stats{};
  stats.size = sizeof stats;
  require(tempod_get_stats(client, &stats));
  return stats;
}

tempod_client* open_rank(const Flags& flags, int rank) {
  const std::string socket = fmt::format("tcp://127.0.0.1:{}", flags.port);
  tempod_config config{};
  config.size = sizeof config;
  config.socket = socket.c_str();
  config.tls = "off";
  config.launch = "bench";
  config.rank = rank;
  config.ranks = flags.ranks;
  config.ranks_per_node = kRanksPerNode;
  config.layers = kLayers;
  config.experts = kExperts;
  config.slots = (kExperts + 32 + flags.ranks - 1) / flags.ranks * flags.ranks;
  tempod_client* client = nullptr;
  require(tempod_open(&config, &client));
  std::vector<std::int32_t> phy2log(config.slots);
  for (int slot = 0; slot < config.slots; ++slot) phy2log[slot] = slot % kExperts;
  for (int layer = 0; layer < kLayers; ++layer) {
    require(tempod_set_placement(client, layer, phy2log.data(), config.slots, nullptr));
  }
  return client;
}

struct Bytes {
  double sent = 0, received = 0;
};

Bytes bytes_on_all_sockets(int most_descriptors) {
  Bytes bytes;
  for (int fd = 0; fd < most_descriptors; ++fd) {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) continue;
    bytes.sent += static_cast<double>(info.tcpi_bytes_acked);
    bytes.received += static_cast<double>(info.tcpi_bytes_received);
  }
  return bytes;
}

int run(const Flags& flags) {
  const ScratchFolder folder;
  const Process daemon({flags.tempod, "--socket", folder.path("socket"), "--tls", "off", "--listen",
                        fmt::format("127.0.0.1:{}", flags.port)});
  std::vector<tempod_client*> clients(flags.ranks);
  for (int rank = 0; rank < flags.ranks; ++rank) clients[rank] = open_rank(flags, rank);
  for (const tempod_client* client : clients) {
    if (!eventually([&] { return stats_of(client).connected; }))
      refuse(stats_of(client).link_error);
  }

  std::mt19937 random(1);
  std::vector<std::int32_t> pool(1 << 16), slots(kTokens * kTopK);
  for (auto& id : pool) id = static_cast<int>(std::min(random() % kExperts, random() % kExperts));
  const auto start = std::chrono::steady_clock::now();
  std::int64_t without_lease = 0;
  Bytes before;
  double busiest = 0;
  const double nodes = static_cast<double>(flags.ranks) / kRanksPerNode;
  for (int step = 1; step <= flags.seconds * kStepsPerSecond; ++step) {
    for (tempod_client* client : clients) {
      require(tempod_begin_step(client, step, flags.ranks * kTokens, nullptr));
      for (int layer = 0; layer < kLayers; ++layer) {
        tempod_batch batch = batch_of(slots, kTopK);
        batch.ids = &pool[random() % (pool.size() - slots.size())];
        require(tempod_route(client, layer, &batch, nullptr));
      }
      require(tempod_end_step(client, nullptr));
      without_lease += stats_of(client).applied_version == 0;
    }
    std::this_thread::sleep_until(start + step * (1000ms / kStepsPerSecond));
    if (step % kStepsPerSecond != 0) continue;
    const Bytes now = bytes_on_all_sockets(2 * flags.ranks + 100);
    busiest = std::max(busiest, now.sent - std::exchange(before, now).sent);
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  fmt::print("{} ranks over loopback TCP, {:.1f} steps a second, synthetic routing (measured)\n",
             flags.ranks, flags.seconds * kStepsPerSecond / took.count());
  fmt::print("  a node sends {:.2f} MB/s ({:.2f} in its busiest second), and receives {:.2f}\n",
             before.sent / nodes / took.count() / 1e6, busiest / nodes / 1e6,
             before.received / nodes / took.count() / 1e6);
  fmt::print("  ranks' steps without a lease: {}\n", without_lease);
  std::ranges::for_each(clients, tempod_close);
  return 0;
}

}  // namespace
}  // namespace tempod

int main(int argc, char** argv) {
  tempod::Flags flags;
  return tempod::run_command_line({.name = "network_bench",
                                   .summary = "Measures what ranks over TCP send.",
                                   .example = "network_bench --ranks 320",
                                   .options = {{"--tempod", "The daemon's program", &flags.tempod},
                                               {"--port", "A free port on loopback", &flags.port},
                                               {"--ranks", "In the group", &flags.ranks},
                                               {"--seconds", "To run for", &flags.seconds}},
                                   .run = [&] { return tempod::run(flags); }},
                                  argc, argv);
}
