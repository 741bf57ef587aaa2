#include "daemon/server/net/socket_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "proto/base/socket_path.h"

namespace tempod::inline server {
namespace {

// Anyone can make a folder in /tmp, and could then put their own socket in place of ours.
void make_private_folder(const std::string& folder) {
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat found {};
  checked(::lstat(folder.c_str(), &found), "cannot make " + folder);
  if (!S_ISDIR(found.st_mode) || found.st_uid != ::geteuid() ||
      (found.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    refuse(folder, " is not a private folder of this user; remove it, or choose another --socket");
  }
}

}  // namespace

SocketFile::SocketFile(std::string path) : path_(std::move(path)) {
  const sockaddr_un address = socket_address(path_);
  const std::string folder = std::filesystem::path(path_).parent_path();
  if (folder == default_socket_folder()) make_private_folder(folder);
  struct stat found {};
  if (::lstat(path_.c_str(), &found) == 0 && !S_ISSOCK(found.st_mode)) {
    refuse(path_, " exists and is not a socket; choose another --socket");
  }

  const std::string doing = "cannot listen on " + path_;
  const std::string lock_path = path_ + ".lock";
  lock_ = Fd(checked(
      ::open(lock_path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR),
      doing));
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) < 0) {
    refuse("another tempod serves ", path_, "; stop it, or choose another --socket");
  }
  ::unlink(path_.c_str());
  socket_ = Fd(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), doing));
  checked(::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          doing);
  open_to_others(false);
  checked(::listen(socket_.get(), SOMAXCONN), doing);
}

void SocketFile::open_to_others(bool open) const {
  checked(::chmod(path_.c_str(), open ? 0666 : 0600), "cannot set the mode of " + path_);
}

SocketFile::~SocketFile() { ::unlink(path_.c_str()); }

}  // namespace tempod::inline server
