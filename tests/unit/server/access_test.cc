#include "tests/unit/server/four_ranks.h"

namespace tempod {
namespace {

using Catch::Contains;

constexpr Caller kOwner{7001, Role::kEngine};
constexpr Caller kOther{7002, Role::kEngine};
constexpr Caller kRemote{std::nullopt, Role::kEngine};

Hello relaunched(Hello hello) {
  hello.launch = "2";
  return hello;
}

}  // namespace

TEST_CASE("another user can neither join a group, nor launch under its name, nor see it") {
  GroupRegistry registry({});
  std::optional<TestRank> own(std::in_place, registry, hello_of(0), kOwner);
  registry.refusals().add("the owner's business", kOwner);
  for (const Caller& other : {kOther, kRemote}) {
    CHECK_THROWS_WITH(TestRank(registry, hello_of(1), other), Contains("belongs to uid 7001"));
    CHECK_THROWS_WITH(TestRank(registry, relaunched(hello_of(0)), other), Contains("another name"));
    CHECK_THROWS_WITH(registry.running_group(other, "g"), Contains("no group g"));
    CHECK(registry.status(other, {}).groups().empty());
    CHECK(registry.status(other, {}).refusals().empty());
    CHECK(registry.policies(other).groups().empty());
    CHECK(registry.modes(other).groups().empty());
  }
  for (const Caller& permitted : {kOwner, Caller{0}}) {
    CHECK(registry.status(permitted, {}).groups(0).user() == "uid 7001");
    CHECK(registry.status(permitted, {}).refusals_size() == 1);
  }

  own.reset();
  CHECK_THROWS(TestRank(registry, hello_of(0), kOther));
  CHECK_NOTHROW(TestRank(registry, relaunched(hello_of(0)), kOther));
}

TEST_CASE("a group on several nodes has one local user, and ranks over TCP") {
  GroupRegistry registry({});
  const TestRank remote(registry, hello_of(2, "g", 2), kRemote);
  const TestRank local(registry, hello_of(0, "g", 2), kOwner);
  CHECK_THROWS_WITH(TestRank(registry, hello_of(1, "g", 2), kOther), Contains("uid 7001 and tcp"));
  CHECK(registry.status(kRemote, {}).groups_size() == 1);
}

TEST_CASE("a launch on one node cannot take the name of another user's group on several") {
  for (const auto& [owner, other] : {std::pair(kRemote, kOwner), std::pair(kOwner, kRemote)}) {
    GroupRegistry registry({});
    const TestRank first(registry, hello_of(0, "g", 2), owner);
    CHECK_THROWS_WITH(TestRank(registry, relaunched(hello_of(0)), other), Contains("another name"));
    CHECK_NOTHROW(TestRank(registry, hello_of(1, "g", 2), owner));
  }
}

TEST_CASE("one user's refusals hide neither another's nor tempod's own") {
  GroupRegistry registry({});
  for (int i = 0; i < 1000; ++i) registry.refusals().add(std::to_string(i), kOwner);
  registry.refusals().add("another's", kOther);
  registry.refusals().add("a reload");
  const v1::Status status = registry.status({}, {});
  REQUIRE(status.refusals_size() == 18);
  CHECK(status.refusals(16) == "another's");
  CHECK(status.refusals(17) == "a reload");
}

TEST_CASE("a rate limit admits a burst of two seconds, and then its rate") {
  RateLimit limit(10);
  const auto admitted_at = [&, start = Clock::now()](int ms) {
    int admitted = 0;
    for (int i = 0; i < 100; ++i) admitted += limit.admit(start + std::chrono::milliseconds(ms));
    return admitted;
  };
  CHECK(admitted_at(0) == 20);
  CHECK(admitted_at(550) == 5);
  CHECK(admitted_at(60'000) == 20);
}

TEST_CASE("a rank that floods tempod is refused") {
  GroupRegistry registry({});
  TestRank rank(registry, hello_of(0));
  const bool is_known = GENERATE(true, false);
  const auto flood = [&] {
    for (int i = 0; i < 100 * Session::kMaxMessagesPerSecond; ++i) {
      is_known ? rank.session.on_ack({}) : rank.session.on_unknown();
    }
  };
  CHECK_THROWS_WITH(flood(), Contains("rank 0 of g") && Contains("messages a second"));
}

}  // namespace tempod
