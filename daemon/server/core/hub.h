// All groups, the operator's choices, and the thread that publishes tables and renews leases.
//
// Locks are taken in this order: control, hub, outlet or group, table board, pool.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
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
  // As Choices::set. These refuse a name that is not known, and report a failure to save.
  void set_policy(const std::string& group, std::optional<Policy> policy);
  void set_mode(const std::string& group, std::optional<Mode> mode);
  // Refuses a configuration that does not fit a group, and then changes nothing.
  void reconfigure(Config config);

 private:
  using GroupKey = std::pair<std::string, std::string>;  // name, launch

  template <typename Value>
  void choose(Choices<Value>& choices, const char* what, const std::string& group,
              std::optional<Value> value);
  std::set<std::string> known_names() const;
  // With the policy and the mode in force.
  GroupConfig settings_of(const std::string& name) const;
  void apply_choices(const std::string& name, Group& group) const;
  std::shared_ptr<Group> make_group(const Hello& hello);
  void expire_groups(Clock::time_point empty_before);
  void wake();
  void run();
  std::chrono::milliseconds publish(bool renew);

  const std::string state_file_;
  RefusalLog refusals_;

  std::mutex control_mutex_;  // with mutex_ to change choices_, and alone to save them
  std::mutex mutex_;
  Config config_;
  std::map<GroupKey, std::shared_ptr<Group>> groups_;
  std::map<Session*, Group*> sessions_;
  OperatorChoices choices_;

  std::mutex wake_mutex_;
  std::condition_variable wake_;
  bool woken_ = false;
  bool stopping_ = false;

  SolverPool pool_;
  std::thread thread_;
};

}  // namespace tempod
