// All groups, the operator's choices, and the thread that publishes tables and renews leases.
//
// Locks are taken in this order: control, hub, outlet or group, table board, pool.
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

class Hub {
 public:
  static constexpr std::size_t kMaxGroups = 64;
  static constexpr std::size_t kMaxSessions = 8192;

  explicit Hub(Config config);
  // All sessions have ended.
  ~Hub();

  // The role that the configuration gives a user of the Unix socket.
  Caller caller_of(uid_t uid, const std::vector<gid_t>& gids);

  // For Session.
  std::shared_ptr<Group> join(const Hello& hello, const Caller& caller, const char* transport);
  void serve(Session& session, Group& group, int rank);
  void forget(Group& group, int rank);

  // When its thread last finished a round, which it does at least every `refresh`.
  Clock::time_point last_published() const { return last_published_; }
  RefusalLog& refusals() { return refusals_; }

  // These show a caller who is no operator only their own groups.
  v1::Status status(const Caller& caller, const v1::StatusRequest& request);
  // Of its launches, the one that stepped last. An empty name means the only group.
  std::shared_ptr<Group> running_group(const Caller& caller, const std::string& name);
  v1::Policies policies(const Caller& caller);
  v1::Modes modes(const Caller& caller);

  // As OperatorChoices has them. These refuse a name that is not known, and report a failure to
  // save.
  void set_policy(const std::string& group, std::optional<Policy> policy,
                  std::span<const int> layers = {});
  void set_mode(const std::string& group, std::optional<Mode> mode);
  void set_frozen(const std::string& group, bool frozen);
  // Refuses a configuration that does not fit a group, and then changes nothing.
  void reconfigure(Config config);
  // Call it before sessions are ended, or recordings would take that for their groups' own end.
  void announce_stop();

 private:
  using Seat = std::pair<Group*, int>;                   // and the rank
  using GroupKey = std::pair<std::string, std::string>;  // name, launch

  void choose(const std::string& group, const std::string& what,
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
  void serve_sessions(const std::map<Group*, Round>& rounds);

  const std::string state_file_;
  RefusalLog refusals_;

  std::mutex control_mutex_;  // with mutex_ to change choices_, and alone to save them
  std::mutex mutex_;
  Config config_;
  std::map<GroupKey, std::shared_ptr<Group>> groups_;
  // By group and rank, so that those who get the same update are served one after another.
  std::map<Seat, Session*> sessions_;
  OperatorChoices choices_;

  std::mutex wake_mutex_;
  std::condition_variable wake_;
  bool woken_ = false;
  bool stopping_ = false;

  // These three are for its thread alone.
  Seat first_to_serve_;  // the first whose tables a round last had no time for
  bool has_held_back_ = false;
  Clock::time_point next_spell_ = Clock::time_point::max();  // of any experiment
  std::atomic<bool> group_ended_ = false;
  std::atomic<Clock::time_point> last_published_ = Clock::now();
  SolverPool pool_;
  std::thread thread_;
};

}  // namespace tempod::inline server
