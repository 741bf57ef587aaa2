#include "daemon/ctl/live/doctor/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "proto/base/socket_path.h"

namespace tempod::inline ctl {
namespace {

constexpr double kDaysToRenew = 14;

Finding unreachable(const Probe& probe) {
  const std::string& address = probe.address;
  switch (probe.reach) {
    case Reachability::kBadAddress:
      return {Level::kError, "bad_address", probe.error,
              "Correct --socket, TEMPOD_SOCKET or, for TCP, TEMPOD_TLS."};
    case Reachability::kMissing:
      return {Level::kError, "no_daemon", "there is no socket at " + address,
              "Start tempod, or give --socket its path, or tcp://HOST:PORT."};
    case Reachability::kNotASocket:
      return {Level::kError, "not_a_socket", address + " is not a socket",
              "Give --socket or TEMPOD_SOCKET the path that tempod logs when it starts."};
    case Reachability::kStale:
      return {Level::kError, "stale_socket",
              "nothing listens at " + address + ", so its tempod was killed or has crashed",
              "Read its log, and start it again. It replaces the socket by itself."};
    case Reachability::kForbidden:
      return {Level::kError, "no_permission", "this user may not use " + address,
              "Run as tempod's user or root, or permit this user under [access] in tempod's "
              "configuration. The socket's folders must let the user in too."};
    default:
      return {Level::kError, "no_answer", probe.error,
              address.starts_with(kTcpScheme)
                  ? "Check that tempod runs and can be reached, that one authority signed both "
                    "sides' certificates, and that tempod's names this host."
                  : "Read tempod's log. If it is stopped or hung, restart it, which is safe for "
                    "engines."};
  }
}

void check_address(const Probe& probe, Findings& findings) {
  if (probe.reach == Reachability::kAnswered) return;
  findings.push_back(unreachable(probe));
  if (probe.other_socket.empty()) return;
  findings.push_back(
      {Level::kWarning, "wrong_socket",
       fmt::format("{} {}, but there is a socket at {}",
                   probe.from_variable ? "TEMPOD_SOCKET names" : "tempoctl looked at",
                   probe.address, probe.other_socket),
       "If that is your tempod, set TEMPOD_SOCKET to its path, for engines too."});
}

void check_certificate(const CertificateLife& life, Findings& findings) {
  constexpr const char* kRenew = "Renew it, and check the certificates of tempod and of engines.";
  if (life.days_to_end <= 0) {
    findings.push_back({Level::kError, "certificate", life.file + " has expired", kRenew});
  } else if (life.days_to_start > 0) {
    findings.push_back({Level::kError, "certificate", life.file + " is not valid yet",
                        "Check the clocks of this machine and of the one that signed it."});
  } else if (life.days_to_end < kDaysToRenew) {
    findings.push_back({Level::kWarning, "certificate",
                        fmt::format("{} expires in {:.1f} days", life.file, life.days_to_end),
                        kRenew});
  }
}

void check_version(const Probe& probe, Findings& findings) {
  if (probe.status.version() == probe.own_version) return;
  findings.push_back(
      {Level::kWarning, "daemon_version",
       fmt::format("tempod is version {}, and this tempoctl is {}", probe.status.version(),
                   probe.own_version),
       "After an upgrade or a rollback, restart tempod, which is safe for engines. Otherwise use "
       "the tempoctl that came with it."});
}

void check_groups(const Probe& probe, Findings& findings) {
  std::map<std::string, int> running;
  for (const v1::GroupStatus& group : probe.status.groups()) {
    running[group.name()] += group.ranks_connected() > 0;
  }
  if (running.empty()) {
    findings.push_back(
        {Level::kWarning, "no_groups", "no engine is connected, or none that this user may see",
         "Start the engine with TEMPOD=on and TEMPOD_SOCKET=" + probe.address +
             ". If it has both, search its log for \"tempod\": a plugin says why it declines."});
  }
  for (const v1::GroupStatus& group : probe.status.groups()) {
    if (group.ranks_connected() == 0 && running[group.name()] > 0) continue;  // it was replaced
    Findings own = findings_of(group);
    if (running[group.name()] > 1) {
      own.push_back({Level::kWarning, "shared_name",
                     "another launch has its name, so they share settings, and metrics show one",
                     "Unless one is replacing the other, give each engine its own TEMPOD_GROUP.",
                     group.name(), group.launch()});
    }
    findings.insert(findings.end(), own.begin(), own.end());
  }
}

}  // namespace

Findings findings_of(const Probe& probe) {
  Findings findings;
  for (const CertificateLife& life : probe.certificates) check_certificate(life, findings);
  check_address(probe, findings);
  for (const std::string& refusal : probe.status.refusals()) {
    findings.push_back({Level::kWarning, "refusal", "refused in the last minute: " + refusal,
                        "Correct what it names. A refused rank tries again by itself, and a "
                        "refused reload needs another SIGHUP."});
  }
  if (probe.reach == Reachability::kAnswered) {
    check_version(probe, findings);
    check_groups(probe, findings);
  }
  std::ranges::stable_sort(findings, {}, &Finding::level);
  return findings;
}

}  // namespace tempod::inline ctl
