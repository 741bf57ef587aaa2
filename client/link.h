// The background thread that talks to tempod, so that the engine's thread never does. It makes no
// call to the device.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "client/connection.h"
#include "client/step_timer.h"

namespace tempod::inline client {

class LinkThread {
 public:
  using State = Connection::State;

  // Opens a connection for each part of `steps`: the first as `hello.rank`, and the others as the
  // reporters that follow it. With no parts, no thread is started.
  LinkThread(Connect connect, const Endpoint& endpoint, Hello hello, StepRing& steps,
             StepTimer& timer);
  ~LinkThread();

  int connections() const { return static_cast<int>(connections_.size()); }
  Connection& connection(int part) { return connections_[part]; }

  // These two take a lock that is never held across a call to tempod.
  void set_placement(int layer, std::shared_ptr<const PlacedLayer> placed);
  State state() const;  // of the connection that is furthest behind

  Ack acknowledged() const;  // by this rank

 private:
  void run();
  void send_times();

  StepRing& steps_;
  StepTimer& timer_;
  std::deque<Connection> connections_;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  Placements placements_;

  std::thread thread_;
};

}  // namespace tempod::inline client
