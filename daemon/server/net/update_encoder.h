// Serialises table updates. A node's ranks get the same one, one after another, so they share its
// bytes: a large group's tables would otherwise take seconds and hundreds of MB to send.
#pragma once

#include <grpcpp/support/slice.h>

#include "proto/rules/messages.h"

namespace tempod::inline server {

// For one thread.
class UpdateEncoder {
 public:
  const grpc::Slice& bytes_of(const TableUpdate& update);

 private:
  TableUpdate last_;
  grpc::Slice bytes_;
};

}  // namespace tempod::inline server
