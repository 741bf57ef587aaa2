#pragma once

#include <functional>
#include <vector>

#include "kernels/backend.h"

namespace tempod {

// The CPU twin behind a queue, which runs as late as a GPU's stream may.
class QueuedBackend final : public Backend {
 public:
  void synchronize() {
    for (const auto& operation : std::exchange(queue_, {})) operation();
  }

  Chunk* allocate_device(std::size_t chunks) override { return cpu_->allocate_device(chunks); }
  Chunk* allocate_host(std::size_t chunks) override { return cpu_->allocate_host(chunks); }
  void create_events(int events) override { cpu_->create_events(events); }
  void record_event(int index, void*) override {
    ++events;
    queue_.emplace_back([this, index] { cpu_->record_event(index, nullptr); });
  }
  std::uint64_t nanoseconds_between(int first, int second) override {
    ++readings;
    return cpu_->nanoseconds_between(first, second);
  }
  void write(Chunk* destination, std::span<const Chunk> source, void*) override {
    queue_.emplace_back([this, destination, copy = std::vector(source.begin(), source.end())] {
      cpu_->write(destination, copy, nullptr);
    });
  }
  void begin_step(const BeginCall& call, void*) override {
    queue_.emplace_back([this, call] { cpu_->begin_step(call, nullptr); });
  }
  void route(const RouteCall& call, void*) override {
    queue_.emplace_back([this, call] { cpu_->route(call, nullptr); });
  }
  void route_same_step(const RouteCall& call, const SameStepCall& step, void*) override {
    queue_.emplace_back([this, call, step] { cpu_->route_same_step(call, step, nullptr); });
  }
  void end_step(const EndCall& call, void*) override {
    queue_.emplace_back([this, call] { cpu_->end_step(call, nullptr); });
  }
  void run(const Job& job, void*) override {
    queue_.emplace_back([this, job] { cpu_->run(job, nullptr); });
  }

  int events = 0;
  int readings = 0;

 private:
  std::unique_ptr<Backend> cpu_ = make_cpu_backend();
  std::vector<std::function<void()>> queue_;
};

}  // namespace tempod
