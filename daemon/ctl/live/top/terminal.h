// The full-screen terminal of `tempoctl top`, on ncurses. The destructor restores its settings.
#pragma once

#include <chrono>
#include <string>

#include "daemon/ctl/live/top/size.h"
#include "proto/base/fd.h"

namespace tempod::inline ctl {

enum class Key { kNone, kUp, kDown, kQuit };

class Terminal {
 public:
  static bool is_present();
  static Size size();

  // It blocks the signals that it handles, so construct it before starting any other thread.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // `frame` is UTF-8 lines that fit size().
  void draw(const std::string& frame);
  // Returns early on a key, or if the frame must be drawn again. A signal to end counts as kQuit.
  Key wait(std::chrono::steady_clock::time_point until);

 private:
  Key on_signal();

  Fd signals_;
  std::string drawn_;
};

}  // namespace tempod::inline ctl
