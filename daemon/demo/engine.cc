#include "daemon/demo/engine.h"

#include <tempod.h>

#include <iostream>
#include <stdexcept>

#include "daemon/demo/id_buffer.h"

namespace tempod::inline demo {
namespace {

void check(tempod_result result) {
  if (result != TEMPOD_OK) throw std::runtime_error(tempod_last_error());
}

void print_bytes(std::span<const std::byte> bytes) {
  std::cout.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

// `context` is the IdBuffer. The client is given the default stream, which its copies follow.
int collective(const char* name, void* context, void* buffer, std::size_t bytes) try {
  const IdBuffer& device = *static_cast<IdBuffer*>(context);
  std::vector<char> host(bytes);
  device.copy(host.data(), buffer, bytes);
  std::cout << name << ' ' << bytes << '\n';
  print_bytes(std::as_bytes(std::span(host)));
  std::cout.flush();
  if (!std::cin.read(host.data(), std::ssize(host))) return 1;
  device.copy(buffer, host.data(), bytes);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

int broadcast(void* context, void* buffer, std::size_t bytes, void* /*stream*/) {
  return collective("broadcast", context, buffer, bytes);
}

int reduce(void* context, std::int32_t* buffer, std::size_t count, void* /*stream*/) {
  return collective("reduce", context, buffer, count * sizeof *buffer);
}

class Engine {
 public:
  explicit Engine(const DemoSettings& settings)
      : scenario_(settings.make_scenario()),
        workload_(*scenario_.workload),
        rank_(settings.engine_rank.value()),
        slots_(scenario_.placements.front().slots()),
        layer_ids_(workload_.tokens_per_rank() * workload_.top_k()),
        picks_(workload_.layers() * layer_ids_),
        routed_(picks_.size()),
        buffer_(rank_, picks_.size()) {
    tempod_config config{};
    config.size = sizeof config;
    config.socket = settings.socket.c_str();
    config.group = "demo";
    config.launch = "1";
    config.rank = rank_;
    config.ranks = settings.scenario.ranks;
    config.ranks_per_node = scenario_.cluster.ranks_per_node;
    config.layers = workload_.layers();
    config.experts = workload_.experts();
    config.slots = slots_;
    config.transport = settings.transport == "grpc" ? TEMPOD_TRANSPORT_GRPC : TEMPOD_TRANSPORT_SHM;
    config.device = buffer_.on_gpu() ? TEMPOD_DEVICE_CUDA : TEMPOD_DEVICE_CPU;
    const tempod_collectives collectives{sizeof collectives, &buffer_, broadcast, reduce};
    if (workload_.has_same_tokens()) {
      config.ranks_per_source = config.ranks;
      config.exchange_every = kRefreshBatches;
      config.collectives = &collectives;
    }
    tempod_client* client = nullptr;
    check(tempod_open(&config, &client));
    client_.reset(client);
    for (int layer = 0; layer < config.layers; ++layer) {
      const auto phy2log = scenario_.placements[layer].phy2log();
      check(tempod_set_placement(client, layer, phy2log.data(), slots_, nullptr));
    }
  }

  bool on_gpu() const { return buffer_.on_gpu(); }

  std::vector<Count> run_step(int step, int batch_number) {
    for (int layer = 0; layer < workload_.layers(); ++layer) {
      workload_.fill(batch_number, layer, workload_.has_same_tokens() ? 0 : rank_,
                     std::span(picks_).subspan(layer * layer_ids_, layer_ids_));
    }
    buffer_.upload(picks_);
    const std::uint64_t group_tokens = workload_.ranks() * workload_.tokens_per_rank();
    check(tempod_begin_step(client_.get(), step, group_tokens, nullptr));
    for (int layer = 0; layer < workload_.layers(); ++layer) {
      tempod_batch batch{};
      batch.size = sizeof batch;
      batch.ids = batch.slots = buffer_.data() + layer * layer_ids_;
      batch.id_bytes = sizeof(std::int32_t);
      batch.tokens = workload_.tokens_per_rank();
      batch.top_k = workload_.top_k();
      check(tempod_route(client_.get(), layer, &batch, nullptr));
    }
    check(tempod_end_step(client_.get(), nullptr));
    buffer_.download(routed_);
    return tokens_by_slot();
  }

  // Of the latest step.
  RoutingSummary routed() const {
    const std::string_view bytes(reinterpret_cast<const char*>(routed_.data()),
                                 std::span(routed_).size_bytes());
    return {std::hash<std::string_view>()(bytes),
            static_cast<std::size_t>(stats().layers_searched)};
  }

  tempod_stats stats() const {
    tempod_stats stats{};
    stats.size = sizeof stats;
    check(tempod_get_stats(client_.get(), &stats));
    return stats;
  }

 private:
  std::vector<Count> tokens_by_slot() const {
    std::vector<Count> tokens(workload_.layers() * slots_);
    for (int layer = 0; layer < workload_.layers(); ++layer) {
      const auto phy2log = scenario_.placements[layer].phy2log();
      for (std::size_t i = layer * layer_ids_, end = i + layer_ids_; i < end; ++i) {
        if (picks_[i] < 0) continue;
        const int slot = routed_[i];
        if (slot < 0 || slot >= slots_ || phy2log[slot] != picks_[i]) {
          throw std::logic_error("a token went to a slot that does not hold its expert");
        }
        ++tokens[layer * slots_ + slot];
      }
    }
    return tokens;
  }

  const Scenario scenario_;
  const Workload& workload_;
  const int rank_;
  const int slots_;
  const std::size_t layer_ids_;
  std::vector<std::int32_t> picks_;  // [layers][tokens][top_k], as is the next
  std::vector<std::int32_t> routed_;
  IdBuffer buffer_;
  std::unique_ptr<tempod_client, void (*)(tempod_client*)> client_{nullptr, tempod_close};
};

}  // namespace

int run_engine(const DemoSettings& settings) {
  Engine engine(settings);
  std::cout << (engine.on_gpu() ? "cuda" : "cpu") << '\n' << std::flush;
  for (std::string word; std::cin >> word; std::cout.flush()) {
    if (int step = 0, batch = 0; word == "step" && std::cin >> step >> batch) {
      std::cin.ignore();  // the line's end, which a collective's bytes may follow
      const std::vector<Count> tokens = engine.run_step(step, batch);
      const RoutingSummary routed = engine.routed();
      std::cout << "routed\n";
      print_bytes(std::as_bytes(std::span(&routed, 1)));
      print_bytes(std::as_bytes(std::span(tokens)));
    } else {
      std::cout << engine.stats().received_version << '\n';
    }
  }
  return 0;
}

}  // namespace tempod::inline demo
