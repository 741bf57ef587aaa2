#include "daemon/server/core/solver_pool.h"

#include <pthread.h>

#include <utility>

namespace tempod::inline server {

SolverPool::SolverPool(int threads, std::function<void()> on_drained)
    : on_drained_(std::move(on_drained)) {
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

bool SolverPool::submit(const void* key, Job job) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[key];
  if (std::exchange(entry.is_background, false)) {
    std::erase(ready_background_, key);
    entry.waiting = nullptr;
  }
  if (std::exchange(entry.waiting, std::move(job))) return true;
  ++jobs_;
  queue(key, entry);
  return false;
}

void SolverPool::submit_background(const void* key, Job job) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[key];
  if (entry.waiting) return;
  entry.waiting = std::move(job);
  entry.is_background = true;
  queue(key, entry);
}

void SolverPool::queue(const void* key, const Entry& entry) {
  if (entry.running) return;
  (entry.is_background ? ready_background_ : ready_).push_back(key);
  wake_.notify_one();
}

void SolverPool::work() {
  pthread_setname_np(pthread_self(), "tempod-solver");
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !ready_.empty() || !ready_background_.empty(); });
    if (stopping_) return;
    auto& keys = ready_.empty() ? ready_background_ : ready_;
    const void* key = keys.front();
    keys.pop_front();
    Entry& entry = entries_.at(key);
    const Job job = std::exchange(entry.waiting, nullptr);
    const bool is_background = std::exchange(entry.is_background, false);
    entry.running = true;
    lock.unlock();
    job();
    lock.lock();
    entry.running = false;
    if (entry.waiting) {
      queue(key, entry);
    } else {
      entries_.erase(key);
    }
    if (!is_background && --jobs_ == 0) {
      lock.unlock();
      on_drained_();
      lock.lock();
    }
  }
}

}  // namespace tempod::inline server
