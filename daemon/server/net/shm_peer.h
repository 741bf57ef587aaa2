// A rank that is connected by shared memory.
#pragma once

#include <optional>

#include "daemon/server/core/hub.h"
#include "proto/shm/daemon_end.h"
#include "proto/shm/handshake.h"

namespace tempod::inline server {

class ShmPeer final : Outlet {
 public:
  ShmPeer(Hub& hub, const Caller& caller, Fd socket)
      : hub_(hub), caller_(caller), socket_(std::move(socket)) {}

  bool greeted() const { return session_.has_value(); }
  // Call when the socket is readable. Returns false when the connection has ended.
  bool on_readable();

 private:
  bool read_hello();
  bool read_segment();

  bool ready() override { return true; }
  void send(const TableUpdate& update) override { end_->write_update(update); }
  void dismiss(const std::string& reason) override;

  Hub& hub_;
  const Caller caller_;
  Fd socket_;
  std::string received_;  // of the hello
  std::optional<shm::DaemonEnd> end_;
  std::optional<Session> session_;
};

}  // namespace tempod::inline server
