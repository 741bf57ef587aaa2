// The background thread that talks to tempod, so that the engine's thread never does. It makes no
// call to the device.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "client/step_ring.h"
#include "client/table_store.h"
#include "client/transport.h"
#include "client/triple_buffer.h"

namespace tempod {

class Link {
 public:
  struct State {
    bool connected = false;
    std::uint64_t version = 0;
    std::string error = "not connected yet";
  };

  Link(Connect connect, std::string socket_path, Hello hello, StepRing& steps);
  ~Link();

  // These two take a lock that is never held across a call to tempod.
  void set_placement(int layer, std::shared_ptr<const PlacedLayer> placed);
  State state() const;

  // These are wait-free. The tables are null without a lease, and valid until the next call.
  const TableSet* leased_tables();
  void acknowledge(const Ack& ack);
  Ack acknowledged() const;

 private:
  void run();
  void exchange();
  bool receive_tables();
  bool send_placements();
  void send_steps();
  void send_ack();
  void disconnect(const std::string& reason);

  const Connect connect_;
  const std::string socket_path_;
  const Hello hello_;
  StepRing& steps_;

  // Shared with the engine's thread.
  TripleBuffer<TableSet> tables_;
  std::atomic<Clock::time_point> lease_end_{};
  std::atomic<std::uint64_t> applied_version_ = 0;
  std::atomic<std::uint64_t> layers_on_table_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  Placements placements_;
  State state_;

  // The link thread's own.
  std::unique_ptr<Transport> transport_;
  bool accepted_ = false;
  TableStore store_;
  Placements sent_placements_;
  Ack sent_ack_;
  Clock::time_point last_ack_, last_heard_, last_step_, next_attempt_;

  std::thread thread_;
};

}  // namespace tempod
