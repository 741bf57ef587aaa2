// A call that tempod writes to from under a group's lock, so that writes queue and never wait.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <deque>
#include <mutex>
#include <optional>

namespace tempod::inline server {

// It deletes itself when the call has ended.
template <typename Message>
class MessageStream : public grpc::ServerWriteReactor<Message> {
 public:
  // Ends the call once the queued messages are written.
  void end(const grpc::Status& status) {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    ending_ = status;
    if (queue_.empty()) this->Finish(status);
  }

 protected:
  void push(Message message) {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    const Message& queued = queue_.emplace_back(std::move(message));
    queued_bytes_ += queued.SpaceUsedLong();
    if (queue_.size() == 1) this->StartWrite(&queued);
  }

  std::size_t queued_bytes() {
    const std::lock_guard lock(mutex_);
    return queued_bytes_;
  }

  // Unregisters from the group, which must not call this object afterwards.
  virtual void detach() {}

 private:
  void OnCancel() override { end(grpc::Status::CANCELLED); }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    queued_bytes_ -= queue_.front().SpaceUsedLong();
    queue_.pop_front();
    if (!ok) {
      queue_.clear();
      ending_ = grpc::Status::CANCELLED;
    }
    if (!queue_.empty()) return this->StartWrite(&queue_.front());
    if (ending_) this->Finish(*ending_);
  }

  void OnDone() override {
    detach();
    // Whoever called Finish may not have unlocked yet.
    { const std::lock_guard lock(mutex_); }
    delete this;
  }

  std::mutex mutex_;
  std::deque<Message> queue_;  // the front one is being written
  std::size_t queued_bytes_ = 0;
  std::optional<grpc::Status> ending_;
};

}  // namespace tempod::inline server
