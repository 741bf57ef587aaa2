#include "daemon/server/net/shm_peer.h"

#include <array>
#include <cstddef>

namespace tempod {
namespace {

bool is_open(ssize_t received) { return received > 0 || (received < 0 && errno == EAGAIN); }

}  // namespace

bool ShmPeer::on_readable() {
  try {
    return greeted() ? read_segment() : read_hello();
  } catch (const std::exception& error) {
    hub_.refusals().add(error.what(), caller_);
    dismiss(error.what());
    return false;
  }
}

bool ShmPeer::read_hello() {
  const ssize_t size = ::recv(socket_.get(), reinterpret_cast<char*>(&packet_) + packet_bytes_,
                              sizeof packet_ - packet_bytes_, 0);
  if (size <= 0) return is_open(size);
  packet_bytes_ += size;
  // Early, because another protocol's hello may be shorter than ours.
  if (packet_bytes_ >= offsetof(shm::HelloPacket, rank)) {
    if (packet_.magic != shm::kMagic)
      refuse("a connection speaks neither gRPC nor the shared-memory protocol");
    check_protocol(packet_.protocol);
  }
  if (packet_bytes_ < sizeof packet_) return true;

  const Hello hello = packet_.hello();
  hello.validate();
  shm::Reply reply{.segment = shm::Segment::create(hello.shape), .refusal = {}};
  end_.emplace(hello.shape, reply.segment);
  session_.emplace(hub_, hello, caller_, "shm", static_cast<Outlet&>(*this));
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

void ShmPeer::dismiss(const std::string& reason) {
  shm::send_reply(socket_, {.segment = {}, .refusal = reason});
  ::shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace tempod
