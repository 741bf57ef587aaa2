#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proto/base/endpoint.h"
#include "proto/rules/messages.h"

namespace tempod::inline client {

// One connection to tempod. No call waits, and any may throw the reason why it has ended.
class Transport {
 public:
  virtual ~Transport() = default;

  // The first update means that tempod has accepted the rank. Send nothing before it.
  virtual std::optional<TableUpdate> receive() = 0;

  virtual void send_placement(int layer, std::span<const std::int32_t> phy2log) = 0;
  // A step or a time is dropped if tempod is behind.
  virtual void send_step(const StepReport& step) = 0;
  virtual void send_time(const StepTime& time) = 0;
  virtual void send_ack(const Ack& ack) = 0;
  virtual void flush() {}
};

using Connect = std::unique_ptr<Transport> (*)(const Endpoint& endpoint, const Hello& hello);

std::unique_ptr<Transport> connect_shm(const Endpoint& endpoint, const Hello& hello);

// gRPC lives in a library of its own, loaded on demand: it brings dozens of others with it, and
// engines carry their own protobuf.
Connect load_grpc_transport();

}  // namespace tempod::inline client
