#pragma once

#include "daemon/server/core/group.h"
#include "daemon/server/net/message_stream.h"

namespace tempod::inline server {

// One Experiment call. The group has its own policy back when the call ends, however it ends.
class ExperimentStream final : public MessageStream<v1::Spell>, PeriodSink {
 public:
  void attach(std::shared_ptr<Group> group, const v1::ExperimentRequest& request) {
    group->start_experiment(request, *this);
    group_ = std::move(group);
  }

 private:
  static constexpr std::size_t kMostQueuedBytes = 64 << 10;

  bool on_period(const v1::Spell& period) override {
    push(period);
    return queued_bytes() <= kMostQueuedBytes;
  }

  void on_abort(const std::string& reason) override { end({grpc::ABORTED, reason}); }

  void detach() override {
    if (group_) group_->stop_experiment(*this);
  }

  std::shared_ptr<Group> group_;
};

}  // namespace tempod::inline server
