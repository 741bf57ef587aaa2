#include "daemon/ctl/live/doctor/probe.h"

#include <openssl/pem.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "proto/base/endpoint.h"

namespace tempod::inline ctl {
namespace {

double days_until(const ASN1_TIME* time) {
  int days = 0, seconds = 0;
  ASN1_TIME_diff(&days, &seconds, nullptr, time);
  return days + seconds / (24.0 * 3600);
}

// The validity period of each certificate in `pem`, in order.
std::vector<CertificateLife> lives_in(const std::string& file, const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> reader(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  std::vector<CertificateLife> lives;
  while (X509* read = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr)) {
    const std::unique_ptr<X509, decltype(&X509_free)> certificate(read, X509_free);
    lives.push_back(
        {file, days_until(X509_get0_notBefore(read)), days_until(X509_get0_notAfter(read))});
  }
  if (lives.empty()) refuse(file, " holds no certificate");
  return lives;
}

// While an authority is replaced, its file holds the old one and the new.
std::vector<CertificateLife> certificate_lives(const std::string& folder) {
  const Certificates files(folder);
  return {lives_in(folder + "/tls.crt", files.own).front(),
          std::ranges::max(lives_in(folder + "/ca.crt", files.authority), {},
                           &CertificateLife::days_to_end)};
}

std::string other_socket(const std::string& address) {
  for (const std::string& folder : {default_socket_folder(), std::string(kSystemSocketFolder)}) {
    std::string path = folder + kSocketName;
    std::error_code unreadable;
    if (path != address && std::filesystem::is_socket(path, unreadable)) return path;
  }
  return {};
}

Reachability reach_after(std::error_code connecting, const std::string& path) {
  if (connecting == std::errc::permission_denied) return Reachability::kForbidden;
  if (connecting == std::errc::no_such_file_or_directory) return Reachability::kMissing;
  if (connecting == std::errc::not_a_directory) return Reachability::kMissing;
  if (connecting != std::errc::connection_refused) return Reachability::kNoAnswer;
  return std::filesystem::is_socket(path) ? Reachability::kStale : Reachability::kNotASocket;
}

// tempod sends data first only to refuse a user, and that message is not gRPC.
bool was_turned_away(const Fd& connection) {
  char first = 0;
  return connection && ::recv(connection.get(), &first, 1, MSG_PEEK) == 1;
}

}  // namespace

Probe probe_tempod(const std::string& socket, const std::function<v1::Status()>& ask) {
  Probe probe;
  probe.own_version = TEMPOD_VERSION;
  probe.address = socket.empty() ? from_environment("TEMPOD_SOCKET") : socket;
  probe.from_variable = socket.empty() && !probe.address.empty();
  probe.reach = Reachability::kBadAddress;
  Fd connection;
  try {
    const Endpoint endpoint = complete({socket});
    probe.address = endpoint.address;
    probe.other_socket = other_socket(endpoint.address);
    if (!endpoint.is_tcp()) {
      connection = connect_to(endpoint.address);
    } else if (endpoint.tls != kNoTls) {
      probe.certificates = certificate_lives(endpoint.tls);
    }
    probe.reach = Reachability::kNoAnswer;
    probe.status = ask();
    probe.reach = Reachability::kAnswered;
  } catch (const std::system_error& error) {
    probe.error = error.what();
    probe.reach = reach_after(error.code(), probe.address);
  } catch (const InputError& error) {
    probe.error = error.what();
    if (was_turned_away(connection)) probe.reach = Reachability::kForbidden;
  }
  return probe;
}

}  // namespace tempod::inline ctl
