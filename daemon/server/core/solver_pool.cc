#include "daemon/server/core/solver_pool.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace tempod::inline server {
namespace {

constexpr std::chrono::seconds kIdleQueueLife{10};

}  // namespace

SolverPool::SolverPool(int threads, std::function<void()> on_drained)
    : thread_count_(threads), on_drained_(std::move(on_drained)) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { work(); });
}

SolverPool::~SolverPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

SolverPool::Queue& SolverPool::queue_of(const void* group) {
  const auto now = Time::now();
  std::erase_if(queues_, [now](const auto& each) {
    return each.second.entries.empty() && now - each.second.last_submit > kIdleQueueLife;
  });
  Queue& queue = queues_[group];
  queue.last_submit = now;
  // Time that a group left unused is not saved up.
  if (queue.jobs == 0) queue.used = std::max(queue.used, least_used_);
  return queue;
}

bool SolverPool::submit(const void* group, const void* key, Job job) {
  const std::lock_guard lock(mutex_);
  Queue& queue = queue_of(group);
  Entry& entry = queue.entries[key];
  if (std::exchange(entry.is_background, false)) {
    std::erase(queue.ready_background, key);
    entry.waiting = nullptr;
  }
  if (std::exchange(entry.waiting, std::move(job))) return true;
  ++queue.jobs;
  make_ready(queue, key, entry);
  return false;
}

void SolverPool::submit_background(const void* group, const void* key, Job job) {
  const std::lock_guard lock(mutex_);
  Queue& queue = queue_of(group);
  Entry& entry = queue.entries[key];
  if (entry.waiting) return;
  entry.waiting = std::move(job);
  entry.is_background = true;
  make_ready(queue, key, entry);
}

void SolverPool::make_ready(Queue& queue, const void* key, const Entry& entry) {
  if (entry.running) return;
  (entry.is_background ? queue.ready_background : queue.ready).push_back(key);
  wake_.notify_one();
}

SolverPool::Queue* SolverPool::next_turn() {
  int long_jobs = 0;
  for (const auto& [group, queue] : queues_) long_jobs += queue.has_long_jobs ? queue.running : 0;
  const bool keeps_a_thread =
      long_jobs >= std::max(thread_count_ - 1, 1) &&
      std::ranges::any_of(queues_, [](const auto& each) { return !each.second.has_long_jobs; });
  const auto order = [](const Queue& queue) { return std::pair(queue.ready.empty(), queue.used); };
  Queue* next = nullptr;
  for (auto& [group, queue] : queues_) {
    if (queue.ready.empty() && queue.ready_background.empty()) continue;
    if (queue.has_long_jobs && keeps_a_thread) continue;
    if (next == nullptr || order(queue) < order(*next)) next = &queue;
  }
  return next;
}

void SolverPool::work() {
  pthread_setname_np(pthread_self(), "tempod-solver");
  std::unique_lock lock(mutex_);
  while (true) {
    Queue* queue = nullptr;
    wake_.wait(lock, [&] { return stopping_ || (queue = next_turn()) != nullptr; });
    if (stopping_) return;
    auto& keys = queue->ready.empty() ? queue->ready_background : queue->ready;
    const void* key = keys.front();
    keys.pop_front();
    Entry& entry = queue->entries.at(key);
    const Job job = std::exchange(entry.waiting, nullptr);
    const bool is_background = std::exchange(entry.is_background, false);
    entry.running = true;
    ++queue->running;
    if (!is_background) least_used_ = queue->used;
    lock.unlock();
    const auto start = Time::now();
    job();
    const auto took = Time::now() - start;
    lock.lock();
    queue->used += took;
    if (!is_background) queue->has_long_jobs = took >= kLongJob;
    --queue->running;
    entry.running = false;
    if (entry.waiting) {
      make_ready(*queue, key, entry);
    } else {
      queue->entries.erase(key);
    }
    if (!queue->ready.empty()) wake_.notify_one();  // a thread that was kept free may now take one
    if (!is_background && --queue->jobs == 0) {
      lock.unlock();
      on_drained_();
      lock.lock();
    }
  }
}

}  // namespace tempod::inline server
