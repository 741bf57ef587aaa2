// tempod's standard error, with a reader that can fall behind.
#pragma once

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include "proto/base/fd.h"

namespace tempod::faults {

class LogPipe {
 public:
  LogPipe() {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
    reader_ = Fd(ends[0]);
    writer_ = Fd(ends[1]);
    checked(::fcntl(reader_.get(), F_SETFL, O_NONBLOCK), "fcntl");
  }

  int writer() const { return writer_.get(); }
  const std::string& tail() const { return tail_; }

  void drain() {
    std::array<char, 4096> bytes;
    for (ssize_t size = 0; !paused_ && (size = ::read(reader_.get(), &bytes, sizeof bytes)) > 0;) {
      std::copy_if(bytes.begin(), bytes.begin() + size, std::back_inserter(tail_), std::identity());
      if (tail_.size() > kKeptBytes) tail_.erase(0, tail_.size() - kKeptBytes);
    }
  }

  // Fills the pipe with zeros, through a description of its own so that tempod's still blocks.
  void fill_up() {
    paused_ = true;
    const std::string path = "/proc/self/fd/" + std::to_string(writer_.get());
    const Fd filler(checked(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC), path));
    const std::array<char, 4096> zeros{};
    while (::write(filler.get(), &zeros, sizeof zeros) > 0) continue;
    while (::write(filler.get(), &zeros, 1) > 0) continue;
  }
  void resume_reading() { paused_ = false; }

 private:
  static constexpr std::size_t kKeptBytes = 2048;

  Fd reader_, writer_;
  bool paused_ = false;
  std::string tail_;
};

}  // namespace tempod::faults
