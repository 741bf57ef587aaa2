#include "daemon/server/net/shm_peer.h"

#include <array>

namespace tempod::inline server {
namespace {

bool is_open(ssize_t received) { return received > 0 || (received < 0 && errno == EAGAIN); }

}  // namespace

bool ShmPeer::on_readable() {
  try {
    return has_hello() ? read_segment() : read_hello();
  } catch (const std::exception& error) {
    registry_.refusals().add(error.what(), caller_);
    disconnect(error.what());
    return false;
  }
}

bool ShmPeer::read_hello() {
  std::array<char, shm::kMaxHelloBytes> bytes;
  const ssize_t size = ::recv(socket_.get(), bytes.data(), bytes.size() - received_.size(), 0);
  if (size <= 0) return is_open(size);
  received_.append(bytes.data(), size);
  const std::optional<Hello> parsed = shm::parse_hello(received_);
  if (!parsed) return true;

  const Hello& hello = *parsed;
  const shm::Reply reply{
      .segment = shm::Segment::create(hello.shape), .refusal = {}, .protocol = hello.protocol};
  end_.emplace(hello.shape, reply.segment);
  session_.emplace(registry_, hello, caller_, "shm", static_cast<UpdateSink&>(*this));
  shm::send_reply(socket_, reply);
  return true;
}

// The segment is read at the end of file too, for the last steps of a rank that has closed.
bool ShmPeer::read_segment() {
  std::array<char, 4096> wake_ups;
  const bool open = is_open(::recv(socket_.get(), wake_ups.data(), wake_ups.size(), 0));
  end_->read_into(*session_);
  return open;
}

void ShmPeer::disconnect(const std::string& reason) {
  shm::send_reply(socket_, {.segment = {}, .refusal = reason});
  ::shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace tempod::inline server
