#include "daemon/server/net/log.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <spdlog/async.h>
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <thread>

namespace tempod::inline server {
namespace {

using namespace std::chrono_literals;

struct Writer {
  std::shared_ptr<spdlog::details::thread_pool> queue =
      std::make_shared<spdlog::details::thread_pool>(Log::kMostWaitingLines, 1);
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::async_logger>(
      "tempod", spdlog::sinks_init_list{}, queue, spdlog::async_overflow_policy::overrun_oldest);
};

// Never destroyed: gRPC's threads may log while the process exits.
Writer& writer() {
  static auto* const the_writer = new Writer;
  return *the_writer;
}

bool drain() {
  writer().logger->flush();  // once this has left the queue, every line before it is written
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  while (writer().queue->queue_size() > 0) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

// Either library aborts after a failed check, so that line must go out at once.
void log_for_grpc(gpr_log_func_args* line) {
  writer().logger->log(
      line->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn : spdlog::level::debug,
      "gRPC: {}", line->message);
  if (std::string_view(line->message).starts_with("assertion failed")) drain();
}

void log_for_protobuf(google::protobuf::LogLevel level, const char*, int, const std::string& line) {
  writer().logger->warn("protobuf: {}", line);
  if (level == google::protobuf::LOGLEVEL_FATAL) drain();
}

}  // namespace

Log::Log(const spdlog::logger& direct) {
  writer().logger->sinks() = direct.sinks();
  spdlog::set_default_logger(writer().logger);
  gpr_set_log_function(log_for_grpc);
  google::protobuf::SetLogHandler(log_for_protobuf);
}

// An ordinary exit flushes standard error, and may wait for the thread that is stuck in it.
Log::~Log() {
  if (!drain()) std::_Exit(std::uncaught_exceptions() > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

}  // namespace tempod::inline server
