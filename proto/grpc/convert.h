// Between the plain messages of proto/common/messages.h and their Protocol Buffers form.
#pragma once

#include <algorithm>

#include "proto/common/messages.h"
#include "proto/tempod.pb.h"

namespace tempod {

// The largest step, at five bytes a count, and the largest table update both fit.
inline constexpr int kMaxGrpcMessageBytes = 32 << 20;

inline v1::Hello to_proto(const Hello& hello) {
  v1::Hello message;
  message.set_protocol(kProtocolVersion);
  message.set_group(hello.group);
  message.set_launch(hello.launch);
  message.set_rank(hello.rank);
  message.set_ranks(hello.shape.ranks);
  message.set_ranks_per_node(hello.shape.ranks_per_node);
  message.set_layers(hello.shape.layers);
  message.set_experts(hello.shape.experts);
  message.set_slots(hello.shape.slots);
  message.set_micro_batches(hello.shape.micro_batches);
  message.set_baseline(static_cast<v1::Baseline>(hello.shape.baseline));
  message.set_ranks_per_source(hello.shape.ranks_per_source);
  message.set_ranks_per_reporter(hello.shape.ranks_per_reporter);
  message.set_gpu(hello.hardware.gpu);
  message.set_dtype(hello.hardware.dtype);
  message.set_kernel(hello.hardware.kernel);
  message.set_hidden(hello.hardware.hidden);
  message.set_ffn(hello.hardware.ffn);
  return message;
}

inline Hello from_proto(const v1::Hello& message) {
  check_protocol(message.protocol());
  const auto or_else = [](int value, int otherwise) { return value != 0 ? value : otherwise; };
  const int ranks_per_source = or_else(message.ranks_per_source(), 1);
  return {.group = message.group(),
          .launch = message.launch(),
          .rank = message.rank(),
          .shape = {.ranks = message.ranks(),
                    .ranks_per_node = message.ranks_per_node(),
                    .layers = message.layers(),
                    .experts = message.experts(),
                    .slots = message.slots(),
                    .micro_batches = message.micro_batches(),
                    .baseline = static_cast<Baseline>(message.baseline()),
                    .ranks_per_source = ranks_per_source,
                    .ranks_per_reporter = or_else(message.ranks_per_reporter(), ranks_per_source)},
          .hardware = {message.gpu(), message.dtype(), message.kernel(), message.hidden(),
                       message.ffn()}};
}

inline v1::TableUpdate to_proto(const TableUpdate& update) {
  v1::TableUpdate message;
  message.set_version(update.version);
  message.set_lease_ms(update.lease_ms);
  message.set_sample_every(update.sample_every);
  for (const TableRow& row : update.rows) {
    v1::TableRow& added = *message.add_rows();
    added.set_size_class(row.size_class);
    added.set_layer(row.layer);
    added.set_epoch(row.epoch);
    added.mutable_cuts()->Add(row.cuts.begin(), row.cuts.end());
  }
  return message;
}

inline TableUpdate from_proto(const v1::TableUpdate& message) {
  TableUpdate update{.version = message.version(),
                     .lease_ms = message.lease_ms(),
                     .sample_every = message.sample_every()};
  for (const v1::TableRow& row : message.rows()) {
    std::vector<std::uint16_t> cuts(row.cuts_size());
    // A cut that is too large must stay invalid, not wrap round.
    std::ranges::transform(row.cuts(), cuts.begin(),
                           [](std::uint32_t cut) { return std::min(cut, 0xffffU); });
    update.rows.push_back({row.size_class(), row.layer(), row.epoch(), std::move(cuts)});
  }
  return update;
}

}  // namespace tempod
