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

namespace tempod::inline server {

class SolverPool {
 public:
  using Job = std::function<void()>;  // must not throw

  // `on_drained` runs on a pool thread whenever the last job has finished. Background jobs do not
  // count.
  SolverPool(int threads, std::function<void()> on_drained);
  // Finishes the running jobs and drops the others.
  ~SolverPool();

  // Returns whether it replaced a waiting job.
  bool submit(const void* key, Job job);
  // A background job runs only when no ordinary job is ready. An ordinary job with the same key,
  // submitted earlier or later, replaces it.
  void submit_background(const void* key, Job job);

 private:
  struct Entry {
    Job waiting;
    bool is_background = false;  // describes `waiting`
    bool running = false;
  };

  void queue(const void* key, const Entry& entry);
  void work();

  const std::function<void()> on_drained_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::unordered_map<const void*, Entry> entries_;
  std::deque<const void*> ready_;  // keys that wait and do not run, oldest first
  std::deque<const void*> ready_background_;
  int jobs_ = 0;  // waiting or running
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace tempod::inline server
