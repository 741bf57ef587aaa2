// Other users at tempod's Unix socket. They are bare numbers, so no account is needed.
#include <catch2/catch.hpp>
#include <fmt/core.h>
#include <tempod.h>

#include <csignal>
#include <filesystem>

#include "proto/base/eventually.h"
#include "tests/system/daemon.h"

namespace tempod {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

struct User {
  int uid;
  int extra_gid;
};
constexpr User kOwner{61001, 62000}, kNeighbour{61002, 62000};
constexpr User kOperator{61003, 61003}, kStranger{61004, 61004};
constexpr const char* kAccess = "[access]\nengines = ['@62000']\noperators = [61003]";

bool can_change_user() {
  if (::geteuid() != 0) WARN("SKIPPED: only root can act as other users");
  return ::geteuid() == 0;
}

struct SharedMachine {
  // The build may lie where other users cannot reach it.
  SharedMachine() {
    fs::copy(program("lib"), programs.path(""));
    for (const char* name : {"bin/tempoctl", "tests/rank"})
      fs::copy(program(name), programs.path(""));
    for (const auto& file : fs::directory_iterator(programs.path(""))) open_to_all(file);
    open_to_all(programs.path(""));
    open_to_all(daemon.folder.path(""));
    daemon.kill();
    daemon.start(kAccess);
  }

  static void open_to_all(const fs::path& path) {
    fs::permissions(path, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  }

  std::vector<std::string> as(User user, const char* name, std::vector<std::string> words) const {
    words.insert(words.begin(),
                 {"/usr/bin/setpriv", fmt::format("--reuid={}", user.uid),
                  fmt::format("--regid={}", user.uid), fmt::format("--groups={}", user.extra_gid),
                  "env", "LD_LIBRARY_PATH=" + programs.path(""), programs.path(name)});
    return words;
  }

  Finished tempoctl(User user, std::vector<std::string> words) const {
    words.insert(words.end(), {"--socket", daemon.socket});
    return run_process(as(user, "tempoctl", words));
  }

  // Of a group of two.
  Process rank(User user, const char* group, const char* launch, const char* rank,
               int transport) const {
    return Process(as(
        user, "rank",
        {daemon.socket, group, launch, rank, "2", "1", "4", "6", std::to_string(transport), "2"}));
  }

  const ScratchFolder programs;
  Daemon daemon;
};

bool comes_to_say(Process& rank, const std::string& words) {
  return eventually([&] {
    rank.write("stats\n");
    return rank.read_line().find(words) != std::string::npos;
  });
}

bool connects(Process& rank) {
  return eventually([&] {
    rank.write("stats\n");
    return rank.read_line().starts_with('1');
  });
}

}  // namespace

TEST_CASE("a user can neither join, see nor record another's group") {
  if (!can_change_user()) return;
  const int transport = GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_GRPC);
  const SharedMachine machine;
  Process own = machine.rank(kOwner, "decode", "1", "0", transport);
  REQUIRE(connects(own));
  for (const char* launch : {"1", "2"}) {
    Process other = machine.rank(kNeighbour, "decode", launch, "1", transport);
    CHECK(comes_to_say(other, "the group belongs to uid 61001"));
  }
  Process beside = machine.rank(kNeighbour, "prefill", "1", "0", transport);
  CHECK(connects(beside));

  CHECK_THAT(machine.tempoctl(kOwner, {"status"}).output,
             Contains("decode") && !Contains("prefill"));
  CHECK_THAT(machine.tempoctl(kNeighbour, {"policy"}).output,
             Contains("prefill") && !Contains("decode"));
  CHECK_THAT(machine.tempoctl(kNeighbour, {"advise", "--group", "decode"}).errors,
             Contains("no group decode"));
  const ScratchFolder output;
  fs::permissions(output.path(""), fs::perms::all);
  CHECK_THAT(
      machine.tempoctl(kNeighbour, {"record", output.path("steps"), "--group", "decode"}).errors,
      Contains("no group decode"));
  CHECK_THAT(machine.tempoctl(kOperator, {"status"}).output,
             Contains("decode") && Contains("prefill"));
  CHECK(machine.daemon.group("decode", "1")["ranks_connected"] == 1);
}

TEST_CASE("only operators change anything") {
  if (!can_change_user()) return;
  const SharedMachine machine;
  Process own = machine.rank(kOwner, "decode", "1", "0", TEMPOD_TRANSPORT_SHM);
  REQUIRE(connects(own));
  using Words = std::vector<std::string>;
  const std::vector<Words> changes{{"policy", "static"}, {"mode", "off"}, {"freeze"}};
  const auto steering = [&] {
    const Json group = machine.daemon.group("decode", "1");
    return Json::array({group["policy"], group["mode"], group["frozen"]});
  };
  for (const Words& change : changes) {
    CHECK_THAT(machine.tempoctl(kOwner, change).errors, Contains("uid 61001 may change nothing"));
    CHECK_THAT(machine.tempoctl(kStranger, change).errors, Contains("[access]"));
  }
  CHECK_THAT(machine.tempoctl(kOwner, {"experiment"}).errors, Contains("may change nothing"));
  CHECK(steering() == Json::array({"tempo", "on", false}));
  for (const Words& change : changes) CHECK(machine.tempoctl(kOperator, change).status == 0);
  CHECK(steering() == Json::array({"static", "off", true}));
}

TEST_CASE("a stranger's rank is told why it is refused, and joins after a reload lists it") {
  if (!can_change_user()) return;
  SharedMachine machine;
  const auto reload = [&](const char* settings) {
    machine.daemon.folder.write("tempod.toml", settings);
    machine.daemon.process->signal(SIGHUP);
  };
  Process rank = machine.rank(kStranger, "decode", "1", "0", TEMPOD_TRANSPORT_SHM);
  CHECK(comes_to_say(rank, "uid 61004 may not use tempod"));
  reload("[access]\nengines = ['*']");
  CHECK(connects(rank));
  reload("");
  CHECK(eventually([&] {
    return machine.tempoctl(kOperator, {"status"}).errors.find("Permission denied") !=
           std::string::npos;
  }));
}

TEST_CASE("a reload that takes a user's role away ends their connections") {
  if (!can_change_user()) return;
  const int transport = GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_GRPC);
  SharedMachine machine;
  Process removed = machine.rank(kOwner, "decode", "1", "0", transport);
  Process kept = machine.rank(kNeighbour, "prefill", "1", "0", transport);
  REQUIRE(connects(removed));
  REQUIRE(connects(kept));
  machine.daemon.folder.write("tempod.toml", "[access]\nengines = [61002]");
  machine.daemon.process->signal(SIGHUP);
  CHECK(eventually([&] { return machine.daemon.group("decode", "1")["ranks_connected"] == 0; }));
  CHECK(machine.daemon.group("prefill", "1")["ranks_connected"] == 1);
}

TEST_CASE("users who have left do not count towards the limit of 64") {
  if (!can_change_user()) return;
  const SharedMachine machine;
  Process own = machine.rank(kOwner, "decode", "1", "0", TEMPOD_TRANSPORT_GRPC);
  REQUIRE(connects(own));
  for (int uid = 63000; uid < 63070; ++uid) {
    REQUIRE(machine.tempoctl({uid, kOwner.extra_gid}, {"status"}).errors.empty());
  }
  CHECK(machine.daemon.group("decode", "1")["ranks_connected"] == 1);
}

}  // namespace tempod
