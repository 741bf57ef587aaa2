// Who is at the other end of a connection, and what they may do. See docs/operations.md.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "proto/rules/messages.h"

namespace tempod::inline server {

enum class Role { kNoAccess, kEngine, kOperator };

struct Caller {
  std::optional<uid_t> uid = {};  // none over TCP, where all callers count as one user
  Role role = Role::kOperator;

  std::string user() const { return uid ? "uid " + std::to_string(*uid) : "tcp"; }
  bool is_operator() const { return role == Role::kOperator; }

  bool operator==(const Caller&) const = default;
};

struct UserList {
  bool anyone = false;
  std::set<uid_t> users = {};
  std::set<gid_t> groups = {};

  // A user's name or number, the same of a group after "@", or "*". Refuses an unknown name.
  void add(const std::string& entry);
  bool has(uid_t uid, const std::vector<gid_t>& gids) const;
  bool empty() const { return !anyone && users.empty() && groups.empty(); }
};

struct Access {
  UserList engines = {};
  UserList operators = {};  // beside root and tempod's own user

  bool admits_others() const { return !engines.empty() || !operators.empty(); }
  Role role_of(uid_t uid, const std::vector<gid_t>& gids) const;
};

// The users who own a group. A group that spans nodes may have two: one local user, and TCP.
class Owners {
 public:
  explicit Owners(const GroupShape& shape) : spans_nodes_(shape.nodes() > 1) {}

  bool has(const Caller& caller) const { return caller.uid ? caller.uid == local_ : tcp_; }
  // Whether `caller` may add a rank of this shape, to this launch or to another of the same name.
  bool would_admit(const Caller& caller, const GroupShape& shape) const;
  void add(const Caller& caller);
  std::string text() const;

 private:
  bool spans_nodes_;
  std::optional<uid_t> local_;
  bool tcp_ = false;
};

}  // namespace tempod::inline server
