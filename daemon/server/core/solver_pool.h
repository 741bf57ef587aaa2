// Threads that do nothing but solve. A key has at most one job waiting and one running, and a newer
// job replaces the waiting one, so a slow solve drops stale work and the queue cannot grow.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

namespace tempod {

class SolverPool {
 public:
  using Job = std::function<void()>;  // must not throw

  // `on_drained` runs, on one of the threads, whenever the last job has finished.
  SolverPool(int threads, std::function<void()> on_drained);
  // Finishes the running jobs and drops the others.
  ~SolverPool();

  // Returns whether it replaced a waiting job.
  bool submit(const void* key, Job job);

 private:
  struct Entry {
    Job waiting;
    bool running = false;
  };

  void work();

  const std::function<void()> on_drained_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::unordered_map<const void*, Entry> entries_;
  std::deque<const void*> ready_;  // keys that wait and do not run, oldest first
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace tempod
