#include "daemon/server/net/update_encoder.h"

#include <tuple>

#include "proto/grpc/convert.h"

namespace tempod::inline server {
namespace {

// The bindings stop compiling if a message gains a field.
auto fields_of_row(const TableRow& row) {
  const auto& [size_class, layer, epoch, cuts, search] = row;
  return std::tie(size_class, layer, epoch, cuts, search);
}

auto fields_but_rows(const TableUpdate& update) {
  const auto& [version, lease_ms, rows, sample_every, wants_times, protocol] = update;
  return std::tie(version, lease_ms, sample_every, wants_times, protocol);
}

}  // namespace

const grpc::Slice& UpdateEncoder::bytes_of(const TableUpdate& update) {
  if (bytes_.size() == 0 || fields_but_rows(update) != fields_but_rows(last_) ||
      !std::ranges::equal(update.rows, last_.rows, {}, fields_of_row, fields_of_row)) {
    bytes_ = grpc::Slice(to_proto(update).SerializeAsString());
    last_ = update;
  }
  return bytes_;
}

}  // namespace tempod::inline server
