// Threads that do nothing but solve. A key has at most one job waiting and one running, and a newer
// job replaces the waiting one, so a slow solve drops stale work and the queue cannot grow.
//
// Groups share the threads' time evenly. A job cannot be interrupted, so a group whose jobs are
// long also leaves one thread to the others.
#pragma once

#include <chrono>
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
  static constexpr std::chrono::milliseconds kLongJob{50};

  // `on_drained` runs on a pool thread whenever a group's last job has finished. Background jobs do
  // not count.
  SolverPool(int threads, std::function<void()> on_drained);
  // Finishes the running jobs and drops the others.
  ~SolverPool();

  // `key` is one of `group`'s. Returns whether it replaced a waiting job.
  bool submit(const void* group, const void* key, Job job);
  // A background job runs only when no ordinary job can. An ordinary job with the same key,
  // submitted earlier or later, replaces it.
  void submit_background(const void* group, const void* key, Job job);

 private:
  using Time = std::chrono::steady_clock;
  struct Entry {
    Job waiting;
    bool is_background = false;  // describes `waiting`
    bool running = false;
  };
  struct Queue {
    std::unordered_map<const void*, Entry> entries;
    std::deque<const void*> ready;  // keys that wait and do not run, oldest first
    std::deque<const void*> ready_background;
    int jobs = 0;  // ordinary ones, waiting or running
    int running = 0;
    Time::duration used{};
    bool has_long_jobs = false;
    Time::time_point last_submit;
  };

  Queue& queue_of(const void* group);
  void make_ready(Queue& queue, const void* key, const Entry& entry);
  Queue* next_turn();
  void work();

  const int thread_count_;
  const std::function<void()> on_drained_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::unordered_map<const void*, Queue> queues_;  // of the groups that have submitted lately
  Time::duration least_used_{};                    // by a queue that had work, at the last turn
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace tempod::inline server
