#include "daemon/server/net/recorder.h"

#include <deque>
#include <mutex>
#include <optional>

namespace tempod {
namespace {

// A reader that is this far behind loses steps. If it then misses placements too, its call ends.
constexpr std::size_t kMostQueuedBytes = 16 << 20;

class Recorder final : public grpc::ServerWriteReactor<v1::Recorded>, Tap {
 public:
  Recorder(Hub& hub, const std::string& group) {
    try {
      const auto found = hub.running_group(group);
      found->add_tap(*this);
      group_ = found;
    } catch (const InputError& error) {
      end({grpc::INVALID_ARGUMENT, error.what()});
    }
  }

 private:
  void on_entry(const v1::Recorded& entry) override {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    if (entry.has_step() && queued_bytes_ > kMostQueuedBytes) {
      ++steps_lost_;
    } else if (queued_bytes_ > 4 * kMostQueuedBytes && !entry.has_step()) {
      ending_ = {grpc::ABORTED, "the recording is not being read"};
    } else {
      v1::Recorded& queued = queue_.emplace_back(entry);
      if (queued.has_step()) queued.mutable_step()->set_lost_before(std::exchange(steps_lost_, 0));
      queued_bytes_ += queued.SpaceUsedLong();
      if (queue_.size() == 1) StartWrite(&queued);
    }
  }

  void on_end() override { end(grpc::Status::OK); }
  void OnCancel() override { end(grpc::Status::CANCELLED); }

  // What is queued is still written.
  void end(const grpc::Status& status) {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    ending_ = status;
    if (queue_.empty()) Finish(status);
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    queued_bytes_ -= queue_.front().SpaceUsedLong();
    queue_.pop_front();
    if (!ok) {
      queue_.clear();
      ending_ = grpc::Status::CANCELLED;
    }
    if (!queue_.empty()) return StartWrite(&queue_.front());
    if (ending_) Finish(*ending_);
  }

  void OnDone() override {
    if (group_) group_->remove_tap(*this);
    // Whoever called Finish may not have unlocked yet.
    { const std::lock_guard lock(mutex_); }
    delete this;
  }

  std::shared_ptr<Group> group_;
  std::mutex mutex_;
  std::deque<v1::Recorded> queue_;  // the front one is being written
  std::size_t queued_bytes_ = 0;
  std::uint64_t steps_lost_ = 0;
  std::optional<grpc::Status> ending_;
};

}  // namespace

grpc::ServerWriteReactor<v1::Recorded>* start_recorder(Hub& hub, const std::string& group) {
  return new Recorder(hub, group);
}

}  // namespace tempod
