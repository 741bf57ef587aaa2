// One rank's connection to tempod, which reconnects by itself. LinkThread drives it.
#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "client/table_store.h"
#include "client/transport.h"
#include "client/triple_buffer.h"

namespace tempod::inline client {

class Connection {
 public:
  struct State {
    bool connected = false;
    std::uint64_t version = 0;
    std::string error = "not connected yet";
  };

  Connection(Connect connect, Endpoint endpoint, Hello hello);

  // For the link's thread. A failure ends the connection, and a later exchange makes a new one.
  void exchange(const Placements& placements);
  // Without a connection the step is dropped: it would be stale by the time there is one.
  void send_step(const StepReport& step);
  void send_time(StepTime time, TableVersion routed_by);

  // For the engine's thread, and wait-free. The tables are null without a lease, and valid until
  // the next call.
  const TableSet* leased_tables();
  bool wants_time_of(std::uint64_t step) const;
  void acknowledge(const Ack& ack);
  Ack acknowledged() const;

  // This takes a lock that is never held across a call to tempod.
  State state() const;

 private:
  template <typename Call>
  void or_disconnect(Call call);
  bool receive_tables();
  bool send_placements(const Placements& placements);
  void publish_tables();
  void set_has_tables(bool has_tables);
  void send_ack();
  void set_state(State state);

  const Connect connect_;
  const Endpoint endpoint_;
  const Hello hello_;

  // Shared with the engine's thread.
  TripleBuffer<TableSet> tables_;
  std::atomic<Clock::time_point> lease_end_{};
  std::atomic<std::uint64_t> applied_version_ = 0;
  std::atomic<std::uint64_t> layers_on_table_ = 0;
  std::atomic<std::uint64_t> fallbacks_ = 0;
  std::atomic<std::uint64_t> layers_searched_ = 0;
  std::atomic<Agreement> agreement_ = 0;
  std::atomic<bool> wants_times_ = false;
  std::atomic<std::uint32_t> sample_every_ = 1;
  mutable std::mutex mutex_;
  State state_;

  // The link thread's own.
  std::unique_ptr<Transport> transport_;
  bool accepted_ = false;
  TableStore store_;
  bool has_rows_ = false;
  bool has_tables_ = false;  // rows with a valid lease; losing them counts as a fallback
  std::uint64_t newest_invalid_ = 0;
  Placements sent_placements_;
  Ack sent_ack_;
  Clock::time_point last_ack_, give_up_at_, next_attempt_;
};

}  // namespace tempod::inline client
