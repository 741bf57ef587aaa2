#include "daemon/server/core/access.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

namespace tempod::inline server {
namespace {

// Containers often run under numbers that have no name.
std::optional<id_t> as_number(const std::string& name) {
  id_t number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data(), end, number);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

uid_t uid_of(const std::string& name) {
  if (const auto number = as_number(name)) return *number;
  const passwd* user = ::getpwnam(name.c_str());
  if (user == nullptr) refuse("there is no such user; add it, or give its number");
  return user->pw_uid;
}

gid_t gid_of(const std::string& name) {
  if (const auto number = as_number(name)) return *number;
  const group* found = ::getgrnam(name.c_str());
  if (found == nullptr) refuse("there is no such group; add it, or give its number");
  return found->gr_gid;
}

}  // namespace

void UserList::add(const std::string& entry) {
  if (entry == "*") {
    anyone = true;
  } else if (entry.starts_with('@')) {
    groups.insert(gid_of(entry.substr(1)));
  } else {
    users.insert(uid_of(entry));
  }
}

bool UserList::has(uid_t uid, const std::vector<gid_t>& gids) const {
  return anyone || users.contains(uid) ||
         std::ranges::any_of(gids, [this](gid_t gid) { return groups.contains(gid); });
}

Role Access::role_of(uid_t uid, const std::vector<gid_t>& gids) const {
  if (uid == 0 || uid == ::geteuid() || operators.has(uid, gids)) return Role::kOperator;
  return engines.has(uid, gids) ? Role::kEngine : Role::kNoAccess;
}

bool Owners::would_admit(const Caller& caller, const GroupShape& shape) const {
  if (has(caller) || (!local_ && !tcp_)) return true;
  return spans_nodes_ && shape.nodes() > 1 && !(caller.uid && local_);
}

void Owners::add(const Caller& caller) {
  if (caller.uid) {
    local_ = caller.uid;
  } else {
    tcp_ = true;
  }
}

std::string Owners::text() const {
  return Caller{local_}.user() + (local_ && tcp_ ? " and tcp" : "");
}

}  // namespace tempod::inline server
