// What any gRPC client finds at tempod's socket: health, reflection and the limits.
#include <catch2/catch.hpp>
#include <grpcpp/generic/generic_stub.h>

#include <deque>

#include "proto/base/eventually.h"
#include "proto/grpc/channel.h"
#include "proto/tempod.grpc.pb.h"
#include "tests/system/daemon.h"

namespace tempod {
namespace {

using Catch::Contains;
using namespace std::string_literals;

struct Answer {
  std::string bytes;
  grpc::Status status;
};

// A client with no stubs, as grpcurl and health probes are.
struct AnyClient {
  Answer call(const std::string& method, const std::string& request) {
    grpc::ClientContext context;
    grpc::CompletionQueue queue;
    const auto done = [&] {
      void* tag = nullptr;
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    const auto stream = stub.PrepareCall(&context, method, &queue);
    stream->StartCall(this);
    done();
    const grpc::Slice sent(request);
    stream->WriteLast(grpc::ByteBuffer(&sent, 1), {}, this);
    done();
    grpc::ByteBuffer reply;
    stream->Read(&reply, this);
    Answer answer;
    if (grpc::Slice whole; done() && reply.DumpToSingleSlice(&whole).ok()) {
      answer.bytes.assign(whole.begin(), whole.end());
    }
    stream->Finish(&answer.status, this);
    done();
    return answer;
  }

  Daemon daemon;
  grpc::GenericStub stub{connect_channel(complete({daemon.socket}))};
};

}  // namespace

TEST_CASE_METHOD(AnyClient, "the standard health check says that tempod is serving") {
  CHECK(call("/grpc.health.v1.Health/Check", "").bytes == "\x08\x01");  // status: SERVING
}

TEST_CASE_METHOD(AnyClient, "reflection lists the services and describes them") {
  const std::string method = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
  const std::string list_services = "\x3a\x00"s;
  const std::string file_containing_symbol = "\x22\x11tempod.v1.Control";
  CHECK_THAT(call(method, list_services).bytes,
             Contains("tempod.v1.Control") && Contains("tempod.v1.Dispatch"));
  CHECK_THAT(call(method, file_containing_symbol).bytes, Contains("SetFrozen"));
}

TEST_CASE_METHOD(AnyClient, "calls past the rate are refused, and later ones are served") {
  const auto ask = [&] { return call("/tempod.v1.Control/GetModes", "").status; };
  std::atomic<bool> refused = false;
  {
    // Several at once, so that even a loaded machine outruns the limit.
    std::array<std::jthread, 8> callers;
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        eventually([&] {
          if (ask().error_code() == grpc::RESOURCE_EXHAUSTED) refused = true;
          return refused.load();
        });
      });
    }
  }
  CHECK(refused);
  CHECK(eventually([&] { return ask().ok(); }));
  CHECK(eventually([&] {
    return daemon.tempoctl({"status"}).output.find("calls a second") != std::string::npos;
  }));
}

TEST_CASE("calls that send no hello are limited, and make room when they end") {
  const Daemon daemon;
  const auto stub = v1::Dispatch::NewStub(connect_channel(complete({daemon.socket})));
  const auto code_of_a_bad_call = [&] {
    grpc::ClientContext context;
    const auto call = stub->Attach(&context);
    call->Write({});
    return call->Finish().error_code();
  };
  {
    std::deque<grpc::ClientContext> contexts(8192);
    std::vector<std::unique_ptr<grpc::ClientReaderWriter<v1::RankMessage, v1::TableUpdate>>> calls;
    calls.reserve(contexts.size());
    for (grpc::ClientContext& context : contexts) calls.push_back(stub->Attach(&context));
    CHECK(eventually([&] {
      if (code_of_a_bad_call() == grpc::RESOURCE_EXHAUSTED) return true;
      // The bad call may have held the last place while a silent one was refused.
      calls.push_back(stub->Attach(&contexts.emplace_back()));
      return false;
    }));
  }
  CHECK(eventually([&] { return code_of_a_bad_call() == grpc::INVALID_ARGUMENT; }));
}

TEST_CASE_METHOD(AnyClient, "a message past the size limit is refused") {
  const auto ask_with_name_of = [&](std::size_t size) {
    v1::GroupRequest request;
    request.mutable_group()->assign(size, 'a');
    return call("/tempod.v1.Control/GetSnapshot", request.SerializeAsString()).status.error_code();
  };
  CHECK(ask_with_name_of(kMaxGrpcMessageBytes) == grpc::RESOURCE_EXHAUSTED);
  CHECK(ask_with_name_of(kMaxGrpcMessageBytes - 16) == grpc::INVALID_ARGUMENT);
}

}  // namespace tempod
