#include <catch2/catch.hpp>
#include <tempod.h>

#include "daemon/formats/profile_json.h"
#include "tests/support/eventually.h"
#include "tests/system/daemon.h"

namespace tempod {
namespace {

using Catch::Contains;

// The profile that tempod gives a client that reports `hardware`.
Json profile_for(const Daemon& daemon, const char* group, const Hardware& hardware, int transport) {
  tempod_config config{};
  config.size = sizeof config;
  config.socket = daemon.socket.c_str();
  config.group = group;
  config.launch = "1";
  config.ranks = config.layers = config.experts = config.slots = 1;
  config.transport = transport;
  config.gpu = hardware.gpu.c_str();
  config.dtype = hardware.dtype.c_str();
  config.kernel = hardware.kernel.c_str();
  config.hidden = hardware.hidden;
  config.ffn = hardware.ffn;
  tempod_client* client = nullptr;
  REQUIRE(tempod_open(&config, &client) == TEMPOD_OK);
  CHECK(eventually([&] { return !daemon.group(group, "1").is_null(); }));
  tempod_close(client);
  return daemon.group(group, "1")["profile"];
}

}  // namespace

TEST_CASE("tempod picks the profile that matches a client, and warns of any other") {
  const int transport = GENERATE(as<int>(), TEMPOD_TRANSPORT_SHM, TEMPOD_TRANSPORT_GRPC);
  const Hardware ours{"NVIDIA H200", "fp8", "deepgemm", 1000, 500};
  Hardware other = ours;
  other.gpu = "NVIDIA B200";

  Daemon daemon;
  daemon.kill();
  write_profile_file(
      daemon.folder.path("ours.json"),
      {.name = "ours", .origin = Origin::kMeasured, .source = "A test.", .hardware = ours});
  daemon.start("profiles = ['ours.json']\n[groups.pinned]\nprofile = 'ours.json'");

  CHECK(profile_for(daemon, "same", ours, transport) ==
        Json{{"name", "ours"}, {"origin", "measured"}, {"warning", ""}});

  const Json estimated = profile_for(daemon, "other", other, transport);
  CHECK(estimated["origin"] == "estimated");
  CHECK_THAT(estimated["warning"].get<std::string>(),
             Contains("B200") && Contains("tempoctl calibrate"));

  CHECK(profile_for(daemon, "pinned", other, transport)["name"] == "ours");
  CHECK_THAT(daemon.tempoctl({"status"}).output,
             Contains("ours (measured)") && Contains("NVIDIA H200, not NVIDIA B200"));

  const Json shipped = profile_for(daemon, "v3", {"NVIDIA H800", "fp8", "", 7168, 2048}, transport);
  CHECK_THAT(shipped["name"].get<std::string>(), Contains("deepseek-v3"));
}

}  // namespace tempod
