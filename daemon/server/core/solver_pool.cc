#include "daemon/server/core/solver_pool.h"

#include <pthread.h>

#include <utility>

namespace tempod {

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
  const bool replaced = std::exchange(entry.waiting, std::move(job)) != nullptr;
  if (!replaced && !entry.running) {
    ready_.push_back(key);
    wake_.notify_one();
  }
  return replaced;
}

void SolverPool::work() {
  pthread_setname_np(pthread_self(), "tempod-solver");
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !ready_.empty(); });
    if (stopping_) return;
    const void* key = ready_.front();
    ready_.pop_front();
    Entry& entry = entries_.at(key);
    Job job = std::exchange(entry.waiting, nullptr);
    entry.running = true;
    lock.unlock();
    job();
    lock.lock();
    entry.running = false;
    if (entry.waiting) {
      ready_.push_back(key);
    } else {
      entries_.erase(key);
    }
    if (entries_.empty()) {
      lock.unlock();
      on_drained_();
      lock.lock();
    }
  }
}

}  // namespace tempod
