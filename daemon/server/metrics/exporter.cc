#include "daemon/server/metrics/exporter.h"

#include <CivetServer.h>
#include <prometheus/exposer.h>
#include <spdlog/spdlog.h>

#include <list>

#include "proto/base/error.h"

namespace tempod::inline server {
namespace {

constexpr Collector::Pace kPace{.status_life = std::chrono::seconds(1),
                                .scrape_gap = std::chrono::milliseconds(50)};

// civetweb's exception does not say why it could not start. Its log does, on the calling thread.
thread_local std::string first_error;

int keep_error(const mg_connection*, const char* message) {
  if (first_error.empty()) first_error = message;
  return 1;
}

// Never destroyed: civetweb takes up to 2 s to stop, which would delay every restart of tempod.
std::list<prometheus::Exposer>& servers() {
  static auto* const all = new std::list<prometheus::Exposer>;
  return *all;
}

}  // namespace

Exporter::Exporter(const std::string& address, StatusSource source)
    : collector_(std::make_shared<Collector>(std::move(source), kPace)) {
  if (address.empty()) return;
  CivetCallbacks callbacks;
  callbacks.log_message = keep_error;
  // A caller that sends nothing holds a thread until the timeout.
  const std::vector<std::string> options{"listening_ports",    address, "num_threads", "4",
                                         "request_timeout_ms", "2000"};
  try {
    servers().emplace_back(options, &callbacks).RegisterCollectable(collector_);
  } catch (const CivetException&) {
    refuse("cannot serve metrics at ", address, " (", std::exchange(first_error, {}),
           "); give `metrics` or --metrics a free port on an IPv4 address of this machine");
  }
  spdlog::info("metrics are at http://{}/metrics", address);
}

}  // namespace tempod::inline server
