// All groups, the operator's choices, and the thread that publishes tables and renews leases.
//
// Locks are taken in this order: hub, outlet or group, table board, pool.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "daemon/server/core/choices.h"
#include "daemon/server/core/config.h"
#include "daemon/server/core/refusal_log.h"
#include "daemon/server/core/session.h"

namespace tempod {

class Hub {
 public:
  static constexpr std::size_t kMaxGroups = 64;

  explicit Hub(Config config);
  // All sessions have ended.
  ~Hub();

  // For Session.
  std::shared_ptr<Group> join(const Hello& hello, const char* transport);
  void serve(Session& session, Group& group);
  void forget(Session& session);

  RefusalLog& refusals() { return refusals_; }
  v1::Status status(bool with_counts);
  // Of its launches, the one that stepped last. An empty name means the only group.
  std::shared_ptr<Group> running_group(const std::string& name);
  v1::Policies policies();
  v1::Modes modes();
  // An empty name means every group. These refuse a name that is not known.
  void set_policy(const std::string& group, Policy policy);
  void set_mode(const std::string& group, Mode mode);

 private:
  using GroupKey = std::pair<std::string, std::string>;  // name, launch

  template <typename Value>
  void choose(Choices<Value>& choices, const char* what, const std::string& group, Value value);
  template <typename Value>
  void show(const Choices<Value>& choices,
            google::protobuf::Map<std::string, std::string>& shown) const;
  void apply_choices(const std::string& name, Group& group) const;
  std::shared_ptr<Group> make_group(const Hello& hello);
  void expire_groups(Clock::time_point empty_before);
  void wake();
  void run();
  void publish(bool renew);

  const Config config_;
  RefusalLog refusals_;

  std::mutex mutex_;
  std::map<GroupKey, std::shared_ptr<Group>> groups_;
  std::map<Session*, Group*> sessions_;
  Choices<Policy> policies_;
  Choices<Mode> modes_;

  std::mutex wake_mutex_;
  std::condition_variable wake_;
  bool woken_ = false;
  bool stopping_ = false;

  SolverPool pool_;
  std::thread thread_;
};

}  // namespace tempod
