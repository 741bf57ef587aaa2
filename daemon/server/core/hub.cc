#include "daemon/server/core/hub.h"

#include <pthread.h>

namespace tempod {
namespace {

// Long enough for ranks that were cut off to find their history again.
constexpr std::chrono::seconds kEmptyGroupLife{30};

}  // namespace

Hub::Hub(Config config)
    : config_(std::move(config)),
      default_policy_(config_.policy),
      pool_(config_.solver_threads, [this] { wake(); }) {
  for (const auto& [name, group] : config_.groups) {
    if (group.policy) policies_[name] = *group.policy;
  }
  thread_ = std::thread([this] { run(); });
}

Hub::~Hub() {
  {
    const std::lock_guard lock(wake_mutex_);
    stopping_ = true;
  }
  wake();
  thread_.join();
}

std::shared_ptr<Group> Hub::join(const Hello& hello, const char* transport) {
  const std::lock_guard lock(mutex_);
  const GroupKey key{hello.group, hello.launch};
  if (!groups_.contains(key)) {
    // An engine that crashes in a loop must not keep others out with its dead launches.
    if (groups_.size() == kMaxGroups) expire_groups(Clock::now());
    if (groups_.size() == kMaxGroups)
      refuse("tempod serves ", kMaxGroups, " groups; start another");
    groups_.emplace(key, make_group(hello));
  }
  groups_[key]->join(hello, transport);
  return groups_[key];
}

void Hub::serve(Session& session, Group& group) {
  const std::lock_guard lock(mutex_);
  sessions_[&session] = &group;
  wake();
}

void Hub::forget(Session& session) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(&session);
}

v1::Status Hub::status(bool with_counts) {
  v1::Status status;
  status.set_version(TEMPOD_VERSION);
  refusals_.describe(status);
  const std::lock_guard lock(mutex_);
  for (const auto& [key, group] : groups_) group->describe(*status.add_groups(), with_counts);
  return status;
}

v1::Policies Hub::policies() {
  v1::Policies shown;
  for (const Policy policy : kPolicies) shown.add_available(std::string(name_of(policy)));
  const std::lock_guard lock(mutex_);
  shown.set_default_policy(std::string(name_of(default_policy_)));
  auto& by_name = *shown.mutable_groups();
  for (const auto& [name, policy] : policies_) by_name[name] = name_of(policy);
  for (const auto& [key, group] : groups_) by_name[key.first] = name_of(policy_for(key.first));
  return shown;
}

void Hub::set_policy(const std::string& group, Policy policy) {
  const std::lock_guard lock(mutex_);
  if (group.empty()) {
    default_policy_ = policy;
    policies_.clear();
  } else {
    check_name("a group's name", group);
    const auto named = [&](const auto& entry) { return entry.first.first == group; };
    if (!policies_.contains(group) && !config_.groups.contains(group) &&
        std::ranges::none_of(groups_, named)) {
      refuse("there is no group ", group, "; `tempoctl status` lists them");
    }
    policies_[group] = policy;
  }
  for (const auto& [key, each] : groups_) each->tables().set_policy(policy_for(key.first));
  spdlog::info("the policy of {} is now {}", group.empty() ? "every group" : group,
               name_of(policy));
}

Policy Hub::policy_for(const std::string& group) const {
  const auto chosen = policies_.find(group);
  return chosen != policies_.end() ? chosen->second : default_policy_;
}

std::shared_ptr<Group> Hub::make_group(const Hello& hello) {
  const auto named = config_.groups.find(hello.group);
  const GroupConfig own = named != config_.groups.end() ? named->second : GroupConfig{};
  const auto& pinned = own.profile ? own.profile : config_.profile;
  const ProfileChoice choice = pinned ? ProfileChoice{*pinned, warning_for(*pinned, hello.hardware)}
                                      : choose_profile(config_.known_profiles, hello.hardware);
  auto group = std::make_shared<Group>(hello, choice, own.speeds, policy_for(hello.group), pool_);
  spdlog::info("group {} (launch {}) has {} ranks and {} layers, of {} experts in {} slots",
               hello.group, hello.launch, hello.shape.ranks, hello.shape.layers,
               hello.shape.experts, hello.shape.slots);
  return group;
}

void Hub::expire_groups(Clock::time_point empty_before) {
  std::erase_if(groups_, [&](const auto& entry) {
    const auto since = entry.second->empty_since();
    if (!since || *since > empty_before) return false;
    spdlog::info("group {} (launch {}) has ended", entry.first.first, entry.first.second);
    return true;
  });
}

void Hub::wake() {
  const std::lock_guard lock(wake_mutex_);
  woken_ = true;
  wake_.notify_one();
}

void Hub::run() {
  pthread_setname_np(pthread_self(), "tempod-publish");
  auto next_renewal = Clock::now();
  while (true) {
    {
      std::unique_lock lock(wake_mutex_);
      wake_.wait_until(lock, next_renewal, [this] { return woken_; });
      if (stopping_) return;
      woken_ = false;
    }
    const bool renew = Clock::now() >= next_renewal;
    if (renew) next_renewal = Clock::now() + config_.refresh;
    publish(renew);
  }
}

void Hub::publish(bool renew) {
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  expire_groups(now - kEmptyGroupLife);
  std::map<Group*, std::uint64_t> versions;
  for (const auto& [key, group] : groups_) {
    versions[group.get()] = group->advance(now);
    group->tables().refresh_older_than(now - config_.refresh);
  }
  for (const auto& [session, group] : sessions_)
    session->serve(versions[group], renew, config_.lease);
}

}  // namespace tempod
