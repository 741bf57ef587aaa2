// tempod's central state: all groups and sessions, and the operator's choices. Its publisher thread
// sends new tables and renews leases, in cycles.
//
// Lock order: control_mutex_, mutex_, an UpdateSink or a Group, GroupTables, SolverPool.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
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

namespace tempod::inline server {

class GroupRegistry {
 public:
  static constexpr std::size_t kMaxGroups = 64;
  static constexpr std::size_t kMaxSessions = 8192;

  explicit GroupRegistry(Config config);
  // All sessions must have ended.
  ~GroupRegistry();

  // The role that the configuration gives a user of the Unix socket.
  Caller caller_of(uid_t uid, const std::vector<gid_t>& gids);

  // For Session.
  std::shared_ptr<Group> join(const Hello& hello, const Caller& caller, const char* transport);
  void add_session(Session& session, Group& group, int rank);
  void remove_session(Group& group, int rank);

  // When the publisher last finished a cycle, which it does at least every Config::refresh.
  Clock::time_point last_published() const { return last_published_; }
  RefusalLog& refusals() { return refusals_; }

  // A caller who is not an operator sees only their own groups in these.
  v1::Status status(const Caller& caller, const v1::StatusRequest& request);
  // The launch of this name that reported a step last. An empty name means the only running group.
  std::shared_ptr<Group> running_group(const Caller& caller, const std::string& name);
  v1::Policies policies(const Caller& caller);
  v1::Modes modes(const Caller& caller);

  // See OperatorChoices. These refuse an unknown group name, and report a failure to save.
  void set_policy(const std::string& group, std::optional<Policy> policy,
                  std::span<const int> layers = {});
  void set_mode(const std::string& group, std::optional<Mode> mode);
  void set_frozen(const std::string& group, bool frozen);
  // Refuses a configuration that does not fit a group, and then changes nothing.
  void reconfigure(Config config);
  // Call it before ending the sessions. Otherwise a recording would report that its group had ended
  // normally.
  void announce_stop();

 private:
  using SessionKey = std::pair<Group*, int>;             // group, rank
  using GroupKey = std::pair<std::string, std::string>;  // name, launch

  void apply_choice(const std::string& group, const std::string& what,
                    const std::function<void()>& change);
  void check_layers(const std::string& group, std::span<const int> layers) const;
  bool keeps_tables(const std::string& name) const;
  std::set<std::string> known_names(const Caller& caller) const;
  std::vector<std::shared_ptr<Group>> groups_for(const Caller& caller) const;
  void check_owners(const Hello& hello, const Caller& caller) const;
  std::shared_ptr<Group> make_group(const Hello& hello);
  void expire_groups(Clock::time_point empty_before);
  void wake();
  void run();
  std::chrono::milliseconds publish(bool renew);
  void serve_sessions(const std::map<Group*, PublishCycle>& cycles);

  const std::string state_file_;
  const std::shared_ptr<MemoryBudget> memory_;
  RefusalLog refusals_;

  // Changing choices_ takes both mutexes. Saving them takes only this one.
  std::mutex control_mutex_;
  std::mutex mutex_;
  Config config_;
  std::map<GroupKey, std::shared_ptr<Group>> groups_;
  // By group and rank, so that those who get the same update are served one after another.
  std::map<SessionKey, Session*> sessions_;
  OperatorChoices choices_;

  std::mutex wake_mutex_;
  std::condition_variable wake_;
  bool woken_ = false;
  bool stopping_ = false;

  // Only the publisher thread uses these three.
  SessionKey first_to_serve_;  // the first session whose tables a cycle had to defer
  bool has_deferred_tables_ = false;
  Clock::time_point next_period_ = Clock::time_point::max();  // of any experiment
  std::atomic<bool> group_ended_ = false;
  std::atomic<Clock::time_point> last_published_ = Clock::now();
  SolverPool pool_;
  std::thread thread_;
};

}  // namespace tempod::inline server
