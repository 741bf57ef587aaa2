// The kernels' CPU twin. There is no stream: each operation is done when it returns.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <new>
#include <vector>

#include "kernels/backend.h"
#include "kernels/cpu_route.h"
#include "kernels/same_step/cpu_route.h"

namespace tempod::inline kernels {
namespace {

class CpuBackend final : public Backend {
 public:
  Chunk* allocate_device(std::size_t chunks) override { return allocate_host(chunks); }

  // Bytes, because callers read the memory as integers of several widths.
  Chunk* allocate_host(std::size_t chunks) override {
    static_assert(alignof(Chunk) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    return reinterpret_cast<Chunk*>(memory_.emplace_back(chunks * sizeof(Chunk)).data());
  }

  void create_events(int events) override { events_.resize(events); }
  void record_event(int index, void*) override {
    events_[index] = std::chrono::steady_clock::now();
  }
  std::uint64_t nanoseconds_between(int first, int second) override {
    return std::chrono::nanoseconds(events_[second] - events_[first]).count();
  }

  void write(Chunk* destination, std::span<const Chunk> source, void*) override {
    std::memcpy(destination, source.data(), source.size_bytes());
  }

  void begin_step(const BeginCall& call, void*) override {
    *call.step_seed = call.seed;
    std::memset(call.counts, 0, call.count_chunks * sizeof(Chunk));
    if (call.new_cuts == nullptr) return;
    const LayerLayout& layout = call.layout;
    for (int layer = 0; layer < call.layers; ++layer) {
      std::memcpy(call.records + layer * layout.chunks + layout.cuts_at,
                  call.new_cuts + layer * layout.cut_chunks, layout.cut_chunks * sizeof(Chunk));
    }
  }

  void route(const RouteCall& call, void*) override { route_on_cpu(call); }
  void route_same_step(const RouteCall& call, const SameStepCall& step, void*) override {
    route_same_step_on_cpu(call, step);
  }

  void end_step(const EndCall& call, void*) override {
    if (call.host_counts != nullptr) {
      std::memcpy(call.host_counts, call.counts, call.count_chunks * sizeof(Chunk));
    }
    std::atomic_ref(*call.host_ticket).store(call.ticket, std::memory_order_release);
  }

  void run(const Job& job, void*) override {
    std::visit(
        [](const auto& each) {
          for (int i = 0; i < each.items; ++i) each(i);
        },
        job);
  }

 private:
  std::vector<std::vector<std::byte>> memory_;
  std::vector<std::chrono::steady_clock::time_point> events_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace tempod::inline kernels
