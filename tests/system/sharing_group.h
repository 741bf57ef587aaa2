// Ranks that share tables and counts by collectives. Here they are threads, behind the C ABI.
#pragma once

#include <catch2/catch.hpp>
#include <tempod.h>

#include <barrier>
#include <cstring>
#include <functional>
#include <list>
#include <thread>

#include "proto/base/eventually.h"
#include "tests/support/id_batch.h"
#include "tests/system/daemon.h"

namespace tempod::sharing {

using Row = std::vector<std::int32_t>;
inline constexpr int kRanks = 4, kLayers = 2, kExperts = 5, kSlots = 8;
inline const Row kSpread{0, 1, 0, 2, 0, 3, 0, 4};  // expert 0 is on every rank

struct Communicator {
  explicit Communicator(int size) : barrier(size), buffers(size) {}
  std::barrier<> barrier;
  std::vector<void*> buffers;
};

struct Rank {
  Rank(Communicator& peers, int place) : peers(peers), place(place) {}

  static int broadcast(void* context, void* buffer, std::size_t bytes, void*) {
    Rank& rank = *static_cast<Rank*>(context);
    rank.synchronize(buffer, [&] {
      if (rank.place > 0) std::memcpy(buffer, rank.peers.buffers[0], bytes);
    });
    return 0;
  }
  static int reduce(void* context, std::int32_t* buffer, std::size_t count, void*) {
    Rank& rank = *static_cast<Rank*>(context);
    rank.synchronize(buffer, [&] {
      for (std::size_t peer = 1; rank.place == 0 && peer < rank.peers.buffers.size(); ++peer) {
        const auto* theirs = static_cast<std::int32_t*>(rank.peers.buffers[peer]);
        std::transform(buffer, buffer + count, theirs, buffer, std::plus());
      }
    });
    return 0;
  }
  void synchronize(void* buffer, const std::function<void()>& work) {
    ++collectives;
    peers.buffers[place] = buffer;
    peers.barrier.arrive_and_wait();
    work();
    peers.barrier.arrive_and_wait();
  }
  ~Rank() { tempod_close(client); }

  Communicator& peers;
  int place;
  tempod_client* client = nullptr;
  int collectives = 0;
  int failures = 0;
  Row slots;  // [layers][tokens], of the latest step
};

struct SharingGroup {
  using Adjust = std::function<void(tempod_config&, tempod_collectives&)>;

  SharingGroup(int transport, int ranks_per_source, int ranks_per_node, const Adjust& adjust = {})
      : per_source(ranks_per_source) {
    const int size = transport == TEMPOD_TRANSPORT_REDUCE ? kRanks : ranks_per_source;
    for (int number = 0; number < kRanks; ++number) {
      if (number % size == 0) communicators.emplace_back(size);
      Rank& rank = ranks.emplace_back(communicators.back(), number % size);
      tempod_collectives calls{sizeof calls, &rank, Rank::broadcast, Rank::reduce};
      tempod_config config{};
      config.size = sizeof config;
      config.socket = daemon.socket.c_str();
      config.launch = "1";
      config.rank = number;
      config.ranks = kRanks;
      config.ranks_per_node = ranks_per_node;
      config.layers = kLayers;
      config.experts = kExperts;
      config.slots = kSlots;
      config.transport = transport;
      config.ranks_per_source = ranks_per_source;
      config.collectives = &calls;
      if (adjust) adjust(config, calls);
      REQUIRE(tempod_open(&config, &rank.client) == TEMPOD_OK);
    }
    for (int layer = 0; layer < kLayers; ++layer) place(layer, kSpread);
    REQUIRE(
        eventually([&] { return !status().is_null() && status()["ranks_connected"] == kRanks; }));
  }

  void place(int layer, const Row& row) {
    phy2log[layer] = row;
    for (Rank& rank : ranks) {
      REQUIRE(tempod_set_placement(rank.client, layer, row.data(), kSlots, nullptr) == TEMPOD_OK);
    }
  }

  // Plays one exchange's steps. Each source has `tokens`, nearly all for expert 0.
  void play(int tokens = 64) {
    Row ids(kLayers * tokens, 0);
    for (int i = 0; i < kLayers * kExperts; ++i)
      ids[i / kExperts * tokens + i % kExperts] = i % kExperts;
    for (int end = step + 8; step < end; ++step) {
      std::vector<std::jthread> threads;
      for (Rank& rank : ranks) threads.emplace_back([&] { route(rank, ids, tokens); });
      threads.clear();
      int number = 0;
      const Row* source = nullptr;
      for (const Rank& rank : ranks) {
        if (number++ % per_source == 0) source = &rank.slots;
        Row reached(ids.size());
        for (int i = 0; i < std::ssize(ids); ++i)
          reached[i] = phy2log[i / tokens].at(rank.slots[i]);
        REQUIRE((rank.failures == 0 && reached == ids && rank.slots == *source));
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));  // lets the link empty its ring
  }

  void route(Rank& rank, const Row& ids, int tokens) const {
    rank.slots = ids;
    rank.failures += tempod_begin_step(rank.client, step, kRanks / per_source * tokens, nullptr);
    for (int layer = 0; layer < kLayers; ++layer) {
      const tempod_batch batch = batch_of(std::span(rank.slots).subspan(layer * tokens, tokens));
      rank.failures += tempod_route(rank.client, layer, &batch, nullptr);
    }
    rank.failures += tempod_end_step(rank.client, nullptr);
  }

  // Steps until the last rank's layer 0 sends expert 0 only to its lowest slot or, without
  // `only_lowest`, to others too. False on timeout.
  bool eventually_routes(bool only_lowest, int tokens = 64) {
    return eventually([&] {
      play(tokens);
      const auto lowest = std::ranges::find(phy2log[0], 0) - phy2log[0].begin();
      const auto slots = std::span(ranks.back().slots).first(tokens);
      return (std::ranges::count(slots, lowest) == tokens - kExperts + 1) == only_lowest;
    });
  }

  Json status() const { return daemon.group("default", "1"); }

  Daemon daemon;
  int per_source;
  std::list<Communicator> communicators;
  std::list<Rank> ranks;
  std::array<Row, kLayers> phy2log;
  int step = 0;
};

}  // namespace tempod::sharing
