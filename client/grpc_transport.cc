#include <grpc/grpc.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>

#include "client/transport.h"
#include "proto/grpc/channel.h"
#include "proto/tempod.grpc.pb.h"

namespace tempod::inline client {
namespace {

class GrpcTransport final : public Transport,
                            grpc::ClientBidiReactor<v1::RankMessage, v1::TableUpdate> {
 public:
  GrpcTransport(const Endpoint& endpoint, const Hello& hello)
      : endpoint_(endpoint), stub_(v1::Dispatch::NewStub(connect_channel(endpoint))) {
    stub_->async()->Attach(&context_, this);
    AddHold();  // writes start outside reactions, so the call must not end under them
    StartRead(&incoming_);
    v1::RankMessage message;
    *message.mutable_hello() = to_proto(hello);
    send(std::move(message));
    StartCall();
  }

  ~GrpcTransport() override {
    context_.TryCancel();
    std::unique_lock lock(mutex_);
    done_.wait(lock, [this] { return status_.has_value(); });
  }

  std::optional<TableUpdate> receive() override {
    const std::lock_guard lock(mutex_);
    if (status_) throw std::runtime_error(explain(*status_, endpoint_));
    if (unread_) check_agreed_protocol(unread_->protocol);
    return std::exchange(unread_, std::nullopt);
  }

  void send_placement(int layer, std::span<const std::int32_t> phy2log) override {
    v1::RankMessage message;
    message.mutable_placement()->set_layer(layer);
    message.mutable_placement()->mutable_phy2log()->Add(phy2log.begin(), phy2log.end());
    send(std::move(message));
  }

  void send_step(const StepReport& step) override {
    v1::RankMessage message;
    message.mutable_step()->set_step(step.step);
    message.mutable_step()->set_group_tokens(step.group_tokens);
    message.mutable_step()->mutable_counts()->Add(step.counts.begin(), step.counts.end());
    send(std::move(message));
  }

  void send_time(const StepTime& time) override {
    v1::RankMessage message;
    *message.mutable_time() = to_proto(time);
    send(std::move(message));
  }

  void send_ack(const Ack& ack) override {
    v1::RankMessage message;
    *message.mutable_ack() = to_proto(ack);
    send(std::move(message));
  }

 private:
  static constexpr int kMaxQueuedSteps = 16;
  static constexpr int kMaxQueuedForTimes = 256;
  static constexpr int kMaxQueued = 8 * kMaxLayers;

  void send(v1::RankMessage message) {
    const std::lock_guard lock(mutex_);
    if (closing_ || (message.has_step() && queued_steps_ == kMaxQueuedSteps)) return;
    if (message.has_time() && outgoing_.size() >= kMaxQueuedForTimes) return;
    if (outgoing_.size() == kMaxQueued) throw std::runtime_error("tempod has stopped reading");
    queued_steps_ += message.has_step();
    outgoing_.push_back(std::move(message));
    if (outgoing_.size() == 1) StartWrite(&outgoing_.front());
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    if (!ok || closing_) return;
    queued_steps_ -= outgoing_.front().has_step();
    outgoing_.pop_front();
    if (!outgoing_.empty()) StartWrite(&outgoing_.front());
  }

  void OnReadDone(bool ok) override {
    std::unique_lock lock(mutex_);
    if (!ok) {
      closing_ = true;
      lock.unlock();
      RemoveHold();
      return;
    }
    TableUpdate update = from_proto(incoming_);
    if (unread_) {
      std::ranges::move(update.rows, std::back_inserter(unread_->rows));
      update.rows = std::move(unread_->rows);
    }
    unread_ = std::move(update);
    StartRead(&incoming_);
  }

  void OnDone(const grpc::Status& status) override {
    const std::lock_guard lock(mutex_);
    status_ = status;
    done_.notify_all();
  }

  const Endpoint endpoint_;
  std::unique_ptr<v1::Dispatch::Stub> stub_;
  grpc::ClientContext context_;
  v1::TableUpdate incoming_;

  std::mutex mutex_;
  std::condition_variable done_;
  std::deque<v1::RankMessage> outgoing_;  // the front one is being written
  int queued_steps_ = 0;
  std::optional<TableUpdate> unread_;
  bool closing_ = false;
  std::optional<grpc::Status> status_;
};

std::unique_ptr<Transport> connect_grpc(const Endpoint& endpoint, const Hello& hello) {
  // Without a lasting reference, gRPC would shut down and start again for each connection.
  static std::once_flag started;
  std::call_once(started, grpc_init);
  return std::make_unique<GrpcTransport>(endpoint, hello);
}

}  // namespace
}  // namespace tempod::inline client

extern "C" const tempod::Connect tempod_connect_grpc = tempod::connect_grpc;
