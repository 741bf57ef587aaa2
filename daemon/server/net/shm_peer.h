// A rank that is connected by shared memory.
#pragma once

#include <optional>

#include "daemon/server/core/registry.h"
#include "proto/shm/daemon_end.h"
#include "proto/shm/handshake.h"

namespace tempod::inline server {

class ShmPeer final : UpdateSink {
 public:
  ShmPeer(GroupRegistry& registry, const Caller& caller, Fd socket)
      : registry_(registry), caller_(caller), socket_(std::move(socket)) {}

  bool has_hello() const { return session_.has_value(); }
  // Call when the socket is readable. Returns false when the connection has ended.
  bool on_readable();

 private:
  bool read_hello();
  bool read_segment();

  bool ready() override { return true; }
  void send(const TableUpdate& update) override { end_->write_update(update); }
  void disconnect(const std::string& reason) override;

  GroupRegistry& registry_;
  const Caller caller_;
  Fd socket_;
  std::string received_;  // of the hello
  std::optional<shm::DaemonEnd> end_;
  std::optional<Session> session_;
};

}  // namespace tempod::inline server
