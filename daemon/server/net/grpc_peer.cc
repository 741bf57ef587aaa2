#include "daemon/server/net/grpc_peer.h"

#include <fmt/core.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <mutex>
#include <optional>

#include "daemon/server/net/update_encoder.h"
#include "proto/grpc/convert.h"

namespace tempod::inline server {
namespace {

class GrpcPeer final : public AttachReactor, UpdateSink {
 public:
  GrpcPeer(GroupRegistry& registry, const Caller& caller, grpc::CallbackServerContext& context,
           std::atomic<std::size_t>& open_calls)
      : registry_(registry), caller_(caller), context_(context), open_calls_(open_calls) {
    if (++open_calls_ <= GroupRegistry::kMaxSessions) {
      StartRead(&incoming_);
      return;
    }
    const std::string reason = fmt::format("{} has {} Attach calls open; start another tempod",
                                           caller_.user(), GroupRegistry::kMaxSessions);
    registry_.refusals().add(reason, caller_);
    finish({grpc::RESOURCE_EXHAUSTED, reason});
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return finish(grpc::Status::OK);
    try {
      handle_incoming();
    } catch (const std::exception& error) {
      registry_.refusals().add(error.what(), caller_);
      return finish({grpc::INVALID_ARGUMENT, error.what()});
    }
    const std::lock_guard lock(mutex_);
    if (!finished_) StartRead(&incoming_);
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    outgoing_.Clear();
    writing_ = !ok;
  }

  void OnDone() override {
    --open_calls_;
    delete this;
  }

  void handle_incoming() {
    const std::size_t bytes = incoming_.Length();
    v1::RankMessage message;
    if (!grpc::SerializationTraits<v1::RankMessage>::Deserialize(&incoming_, &message).ok()) {
      refuse("a message is not a RankMessage of tempod.proto");
    }
    if (message.has_hello() == session_.has_value()) {
      refuse("a call's first message must be a hello, and no other may be");
    }
    switch (message.kind_case()) {
      case v1::RankMessage::kHello:
        session_.emplace(registry_, from_proto(message.hello()), caller_,
                         caller_.uid ? "grpc" : "tcp", static_cast<UpdateSink&>(*this));
        return;
      case v1::RankMessage::kPlacement:
        return session_->on_placement(message.placement().layer(),
                                      span_of(message.placement().phy2log()));
      case v1::RankMessage::kStep:
        return session_->on_step({message.step().step(), message.step().group_tokens(),
                                  span_of(message.step().counts())},
                                 caller_.uid ? 0 : bytes);
      case v1::RankMessage::kAck:
        return session_->on_ack(from_proto(message.ack()));
      case v1::RankMessage::kTime:
        return session_->on_time(from_proto(message.time()));
      case v1::RankMessage::KIND_NOT_SET:
        return session_->on_unknown();
    }
  }

  template <typename Value>
  static std::span<const Value> span_of(const google::protobuf::RepeatedField<Value>& field) {
    return {field.data(), static_cast<std::size_t>(field.size())};
  }

  bool ready() override {
    const std::lock_guard lock(mutex_);
    return !writing_ && !finished_;
  }

  void send(const TableUpdate& update) override {
    static thread_local UpdateEncoder encoder;
    grpc::ByteBuffer bytes(&encoder.bytes_of(update), 1);
    const std::lock_guard lock(mutex_);
    if (finished_) return;
    outgoing_.Swap(&bytes);
    writing_ = true;
    StartWrite(&outgoing_);
  }

  // If a write is stuck, a status would queue behind it and keep the session open, so this cancels.
  void disconnect(const std::string& reason) override {
    if (ready()) return finish({grpc::ABORTED, reason});
    context_.TryCancel();
  }

  void finish(const grpc::Status& status) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(finished_, true)) Finish(status);
  }

  GroupRegistry& registry_;
  const Caller caller_;
  grpc::CallbackServerContext& context_;
  std::atomic<std::size_t>& open_calls_;
  grpc::ByteBuffer incoming_;
  std::mutex mutex_;
  grpc::ByteBuffer outgoing_;
  bool writing_ = false;
  bool finished_ = false;
  // Last, so that the publisher stops using this object before its other members are destroyed.
  std::optional<Session> session_;
};

}  // namespace

AttachReactor* start_grpc_peer(GroupRegistry& registry, const Caller& caller,
                               grpc::CallbackServerContext& context,
                               std::atomic<std::size_t>& open_calls) {
  return new GrpcPeer(registry, caller, context, open_calls);
}

}  // namespace tempod::inline server
