#pragma once

#include <sys/socket.h>

#include <vector>

#include "proto/base/fd.h"

namespace tempod::inline server {

// As the kernel noted them when the peer connected.
struct PeerCredentials {
  explicit PeerCredentials(const Fd& socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    checked(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "SO_PEERCRED");
    uid = peer.uid;
    size = 0;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // gives the size
    gids.resize(size / sizeof(gid_t));
    checked(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, gids.data(), &size),
            "SO_PEERGROUPS");
    gids.push_back(peer.gid);
  }

  bool operator==(const PeerCredentials&) const = default;

  uid_t uid = 0;
  std::vector<gid_t> gids;
};

}  // namespace tempod::inline server
