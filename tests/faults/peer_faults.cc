// Faults in which the harness itself talks to tempod, beside the engines.
#include <algorithm>
#include <thread>

#include "proto/grpc/channel.h"
#include "proto/rules/replicas.h"
#include "proto/shm/handshake.h"
#include "proto/tempod.grpc.pb.h"
#include "tests/faults/faults.h"

namespace tempod::faults {
namespace {

// Its window is too small for one message, so tempod's write stays open until that is read.
std::shared_ptr<grpc::Channel> narrow_channel(const Deployment& deployment) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 64);
  return grpc::CreateCustomInsecureChannelFromFd(
      "tempod", connect_to(deployment.daemon.socket).release(), arguments);
}

struct Call : grpc::ClientContext {
  explicit Call(const Deployment& deployment) {
    set_deadline(std::chrono::system_clock::now() + 3 * deployment.timeout);
  }
};

double solves_dropped(const Deployment& deployment, v1::Control::Stub& control,
                      const Engine& engine) {
  Call call(deployment);
  v1::Status status;
  expect(control.GetStatus(&call, {}, &status).ok(), "tempod gave no status");
  for (const v1::GroupStatus& group : status.groups()) {
    if (group.name() == engine.spec().name && group.launch() == engine.launch()) {
      return group.solves_dropped();
    }
  }
  return 0;
}

// What tempod answers a hello with: the protocol that it agrees on, or why it does not.
struct Answer {
  std::uint32_t protocol = 0;
  std::string refusal;
};

Answer greet_by_shm(Deployment& deployment, const Hello& hello, std::uint32_t oldest,
                    int more_bytes) {
  shm::HelloPacket packet(hello);
  packet.oldest_protocol = oldest;
  packet.bytes += more_bytes;
  std::string bytes(reinterpret_cast<const char*>(&packet), sizeof packet);
  bytes.resize(packet.bytes, '?');
  const Fd socket = connect_to(deployment.daemon.socket);
  checked(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "cannot greet tempod");
  std::optional<shm::Reply> reply;
  deployment.await(
      [&] { return (reply = shm::receive_reply(socket)) ? "" : "a hello got no answer"; });
  return {reply->protocol, reply->refusal};
}

Answer greet_by_grpc(const Deployment& deployment, const Hello& hello, std::uint32_t oldest) {
  v1::RankMessage message;
  *message.mutable_hello() = to_proto(hello);
  message.mutable_hello()->set_protocol(hello.protocol);
  message.mutable_hello()->set_oldest_protocol(oldest);
  const auto stub = v1::Dispatch::NewStub(connect_channel({deployment.daemon.socket}));
  Call call(deployment);
  const auto stream = stub->Attach(&call);
  stream->Write(message);
  if (v1::TableUpdate update; stream->Read(&update)) return {update.protocol(), {}};
  return {0, stream->Finish().error_message()};
}

}  // namespace

// A rank that reports and rebalances, but reads nothing. It must then catch up in a few updates.
Clock::duration slow_table_reader(Deployment& deployment) {
  const auto stub = v1::Dispatch::NewStub(narrow_channel(deployment));
  Call call(deployment);
  const auto stream = stub->Attach(&call);
  v1::RankMessage message;
  *message.mutable_hello() = to_proto(
      Hello{kSlowGroup, std::to_string(deployment.random()), 0, {1, 1, 1, kExperts, kSlots}});
  stream->Write(message);
  message.mutable_step()->mutable_counts()->Resize(kExperts, 1);
  stream->Write(message);

  std::vector<std::int32_t> phy2log(kSlots);
  for (int slot = 0; slot < kSlots; ++slot) phy2log[slot] = slot % kExperts;
  const int rebalances = deployment.draw(20, 60);
  for (int i = 0; i < rebalances; ++i) {
    std::shuffle(phy2log.begin(), phy2log.end(), deployment.random);
    message.mutable_placement()->mutable_phy2log()->Assign(phy2log.begin(), phy2log.end());
    stream->Write(message);
    std::this_thread::sleep_for(Milliseconds(5));
  }
  const auto others = deployment.await_tables();

  const auto start = Clock::now();
  int rows = 0;
  for (v1::TableUpdate update; update.rows().empty() || update.rows(0).epoch() != epoch_of(phy2log);
       rows += update.rows_size()) {
    expect(stream->Read(&update), "the slow reader never got its latest table");
  }
  expect(rows < rebalances / 2, "old tables queued up for the slow reader");
  return std::max(others, Clock::now() - start);
}

// It must then get every step that it is behind by.
Clock::duration slow_recording_reader(Deployment& deployment) {
  const Engine& engine = deployment.any_engine();
  const auto stub = v1::Control::NewStub(narrow_channel(deployment));
  Call call(deployment);
  v1::GroupRequest request;
  request.set_group(engine.spec().name);
  const auto stream = stub->Record(&call, request);
  v1::Recorded entry;
  expect(stream->Read(&entry), "the recording did not start");
  const std::uint64_t first = engine.shared().counters[0].steps;
  deployment.run_for(Milliseconds(deployment.draw(100, 500)));
  const auto recovery = deployment.await_tables();
  for (auto behind = engine.shared().counters[0].steps - first; behind > 0;
       behind -= entry.has_step()) {
    expect(stream->Read(&entry) && entry.step().lost_before() == 0, "the recording lost steps");
  }
  return recovery;
}

// Placements change every few milliseconds, until tempod has dropped solves that they overtook.
Clock::duration placement_in_mid_solve(Deployment& deployment) {
  Engine* engine = nullptr;
  do {
    engine = &deployment.any_engine();
  } while (engine->spec().same_tokens);  // those can rebalance only once a step
  const auto control = v1::Control::NewStub(connect_channel({deployment.daemon.socket}));
  const double before = solves_dropped(deployment, *control, *engine);
  engine->shared().acts_between_steps = true;
  deployment.await([&] {
    for (int burst = 0; burst < 30; ++burst) {
      for (int layer = 0; layer < kLayers; ++layer) engine->rebalance(layer, deployment.random());
      deployment.rebalance(deployment.any_engine());
      std::this_thread::sleep_for(Milliseconds(deployment.draw(1, 4)));
    }
    return solves_dropped(deployment, *control, *engine) > before ? "" : "no solve was overtaken";
  });
  engine->shared().acts_between_steps = false;
  return deployment.await_tables();
}

// One that has no protocol in common asks for a serving rank's seat. One that has gets its own.
Clock::duration other_protocol(Deployment& deployment) {
  const auto start = Clock::now();
  for (int clients = deployment.draw(1, 6); clients > 0; --clients) {
    const bool in_common = deployment.draw(0, 3) == 0;
    const std::uint32_t oldest = kProtocolVersion + (in_common ? 0 : deployment.draw(1, 1000));
    const Engine& engine = deployment.any_engine();
    const int ranks = engine.spec().ranks;
    Hello hello{engine.spec().name, engine.launch(), 0, {ranks, ranks, kLayers, kExperts, kSlots}};
    hello.protocol = oldest + deployment.draw(1, 3);
    if (in_common) hello.group = "newer-" + std::to_string(deployment.random());
    const Answer answer =
        deployment.draw(0, 1) == 0
            ? greet_by_shm(deployment, hello, oldest, deployment.draw(in_common ? 0 : -999, 999))
            : greet_by_grpc(deployment, hello, oldest);
    expect(
        in_common ? answer.protocol == kProtocolVersion
                  : answer.refusal.ends_with("upgrade tempod"),
        "a client of protocols " + std::to_string(oldest) + " and up was told: " + answer.refusal);
  }
  return deployment.await_tables(start);
}

}  // namespace tempod::faults
