#include <stdexcept>

#include "client/transport.h"
#include "proto/base/socket_path.h"
#include "proto/shm/handshake.h"
#include "proto/shm/rank_end.h"

namespace tempod::inline client {
namespace {

class ShmTransport final : public Transport {
 public:
  ShmTransport(const std::string& socket_path, const Hello& hello)
      : shape_(hello.shape), socket_(connect_to(socket_path)) {
    const shm::HelloPacket packet(hello);
    checked(::send(socket_.get(), &packet, sizeof packet, MSG_NOSIGNAL), "cannot greet tempod");
  }

  std::optional<TableUpdate> receive() override {
    if (const auto reply = shm::receive_reply(socket_)) {
      if (!reply->refusal.empty()) throw std::runtime_error(reply->refusal);
      check_agreed_protocol(reply->protocol);
      shape_.same_step &= reply->protocol >= kSameStepProtocol;
      end_.emplace(shape_, reply->segment);
    }
    return end_ ? end_->read_update() : std::nullopt;
  }

  void send_placement(int layer, std::span<const std::int32_t> phy2log) override {
    writing().write_placement(layer, phy2log);
  }
  void send_step(const StepReport& step) override { writing().write_step(step); }
  void send_time(const StepTime& time) override { writing().write_time(time); }
  void send_ack(const Ack& ack) override { writing().write_ack(ack); }

  // If the socket is full, tempod has a wake-up waiting already.
  void flush() override {
    if (std::exchange(written_, false)) ::send(socket_.get(), "!", 1, MSG_NOSIGNAL);
  }

 private:
  shm::RankEnd& writing() {
    written_ = true;
    return end_.value();
  }

  GroupShape shape_;
  Fd socket_;
  std::optional<shm::RankEnd> end_;
  bool written_ = false;
};

}  // namespace

std::unique_ptr<Transport> connect_shm(const Endpoint& endpoint, const Hello& hello) {
  return std::make_unique<ShmTransport>(endpoint.address, hello);
}

}  // namespace tempod::inline client
