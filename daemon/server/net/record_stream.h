#pragma once

#include "daemon/server/core/group.h"
#include "daemon/server/net/message_stream.h"

namespace tempod::inline server {

// One Record call.
class RecordStream final : public MessageStream<v1::Recorded>, RecordingSink {
 public:
  void attach(std::shared_ptr<Group> group) {
    group->add_recording(*this);
    group_ = std::move(group);
  }

 private:
  // A reader that is this far behind loses steps. If it then misses placements too, its call ends.
  static constexpr std::size_t kMostQueuedBytes = 16 << 20;

  void on_entry(const v1::Recorded& entry) override {
    if (entry.has_step() && queued_bytes() > kMostQueuedBytes) {
      ++steps_lost_;
    } else if (!entry.has_step() && queued_bytes() > 4 * kMostQueuedBytes) {
      end({grpc::ABORTED, "the recording is not being read"});
    } else {
      v1::Recorded copy = entry;
      if (copy.has_step()) copy.mutable_step()->set_lost_before(std::exchange(steps_lost_, 0));
      push(std::move(copy));
    }
  }

  void on_end() override { end(grpc::Status::OK); }
  void on_abort(const std::string& reason) override { end({grpc::ABORTED, reason}); }

  void detach() override {
    if (group_) group_->remove_recording(*this);
  }

  std::shared_ptr<Group> group_;
  std::uint64_t steps_lost_ = 0;
};

}  // namespace tempod::inline server
