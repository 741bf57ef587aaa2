#pragma once

#include <string>

#include "proto/base/fd.h"

namespace tempod::inline server {

// tempod's listening socket, which at first only its own user (and root) can open. It takes over
// the file that a killed tempod left, refuses that of a live one, and removes its own when it ends.
class SocketFile {
 public:
  explicit SocketFile(std::string path);
  SocketFile(const SocketFile&) = delete;
  ~SocketFile();

  const Fd& socket() const { return socket_; }
  // Lets other users connect. Their credentials then decide whether they are served.
  void open_to_others(bool open) const;

 private:
  std::string path_;
  Fd lock_;
  Fd socket_;
};

}  // namespace tempod::inline server
