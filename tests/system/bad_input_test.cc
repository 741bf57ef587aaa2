// Peers that break the protocol must not disturb an engine that follows it.
#include <catch2/catch.hpp>
#include <tempod.h>

#include "proto/base/eventually.h"
#include "proto/grpc/channel.h"
#include "proto/shm/handshake.h"
#include "proto/shm/rank_end.h"
#include "proto/tempod.grpc.pb.h"
#include "tests/system/engine.h"

namespace tempod {
namespace {

using Catch::Contains;

// The engine leaves its last rank free for the bad peer, so that both are in one group.
struct BadPeerFixture {
  BadPeerFixture() {
    daemon.switch_to("static");
    engine.play(8);
    REQUIRE(eventually([&] {
      engine.play(1);
      return engine.layers_on_table() == Engine::kLayers;
    }));
    version = engine.status()["table_version"];
  }

  void check_unharmed(const std::string& cause) {
    CHECK_THAT(daemon.tempoctl({"status"}).output, Contains(cause));
    REQUIRE(eventually([&] { return engine.status()["connected"].size() == 3; }));
    engine.play(8);
    CHECK(engine.status()["table_version"] == version);
    CHECK(engine.used_only_lowest_replicas(0));
  }

  Daemon daemon;
  Engine engine{daemon, TEMPOD_TRANSPORT_SHM, "main", "1", 3};
  Json version;
  Hello hello{"main", "1", 3, {4, 4, Engine::kLayers, Engine::kExperts, Engine::kSlots}};
};

shm::Reply await_reply(const Fd& socket) {
  std::optional<shm::Reply> reply;
  REQUIRE(eventually([&] { return (reply = shm::receive_reply(socket)).has_value(); }));
  return *std::move(reply);
}

}  // namespace

TEST_CASE_METHOD(BadPeerFixture, "bad input over gRPC is refused, and the tables stay") {
  v1::RankMessage first;
  v1::RankMessage second;
  *first.mutable_hello() = to_proto(hello);
  std::string cause;
  SECTION("no hello") {
    first.mutable_ack();
    cause = "first message must be a hello";
  }
  SECTION("another protocol") {
    first.mutable_hello()->set_oldest_protocol(8);
    first.mutable_hello()->set_protocol(9);
    cause = "speaks protocols 8 to 9 and tempod speaks 1 to 2; upgrade tempod";
  }
  SECTION("a huge shape") {
    first.mutable_hello()->set_experts(1 << 30);
    cause = "the number of experts is 1073741824";
  }
  SECTION("another shape") {
    first.mutable_hello()->set_layers(9);
    cause = "9 layers";
  }
  SECTION("a placement that loses an expert") {
    second.mutable_placement()->mutable_phy2log()->Resize(Engine::kSlots, 0);
    cause = "rank 3 of main (launch 1): phy2log has no slot for expert 1";
  }
  SECTION("a placement for no layer") {
    second.mutable_placement()->set_layer(-1);
    cause = "layer is -1";
  }
  SECTION("too few counts") {
    second.mutable_step()->add_counts(1);
    cause = "has 1 counts; send 36";
  }
  SECTION("negative counts") {
    second.mutable_step()->mutable_counts()->Resize(36, static_cast<Count>(-1));
    cause = "past the limit";
  }

  const auto stub = v1::Dispatch::NewStub(connect_channel({daemon.socket}));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
  const auto call = stub->Attach(&context);
  call->Write(first);
  call->Write(second);
  for (v1::TableUpdate update; call->Read(&update);) continue;
  const grpc::Status status = call->Finish();
  CHECK(status.error_code() == grpc::INVALID_ARGUMENT);
  CHECK_THAT(status.error_message(), Contains(cause));
  check_unharmed(cause);
}

TEST_CASE_METHOD(BadPeerFixture, "a bad shared-memory hello is refused, and the tables stay") {
  shm::HelloPacket packet(hello);
  std::string cause;
  SECTION("another protocol") {
    packet.oldest_protocol = packet.protocol = 7;
    cause = "speaks protocols 7 to 7";
  }
  SECTION("too long") {
    packet.bytes = 4097;
    cause = "the size of a hello is 4097; it must be 1088 to 4096";
  }
  SECTION("an engine's name that would move the cursor") {
    packet.engine.bytes[0] = '\x1b';
    cause = "the engine's name must be printable";
  }
  SECTION("a name with no end") {
    packet.group.bytes.fill('x');
    cause = "the group's name must be";
  }
  SECTION("a rank out of range") {
    packet.rank = -1;
    cause = "rank is -1";
  }
  const Fd socket = connect_to(daemon.socket);
  REQUIRE(::write(socket.get(), &packet, sizeof packet) == sizeof packet);
  CHECK_THAT(await_reply(socket).refusal, Contains(cause));
  check_unharmed(cause);
}

TEST_CASE_METHOD(BadPeerFixture, "a bad shared segment is refused, and the tables stay") {
  const Fd socket = connect_to(daemon.socket);
  const shm::HelloPacket packet(hello);
  REQUIRE(::write(socket.get(), &packet, sizeof packet) == sizeof packet);
  const Fd segment = await_reply(socket).segment;
  std::string cause;
  SECTION("a bad placement") {
    shm::RankEnd(hello.shape, segment).write_placement(0, Engine::Row(Engine::kSlots, 99));
    cause = "phy2log[0] is 99";
  }
  SECTION("garbage") {
    const std::string garbage(::lseek(segment.get(), 0, SEEK_END), '\x42');
    REQUIRE(::pwrite(segment.get(), garbage.data(), garbage.size(), 0) > 0);
    cause = "fails its checksum";
  }
  REQUIRE(::write(socket.get(), "!", 1) == 1);
  CHECK_THAT(await_reply(socket).refusal, Contains(cause));
  check_unharmed(cause);
}

}  // namespace tempod
