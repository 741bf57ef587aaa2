// A full-screen terminal, given back as it was found. It takes only the sequences that every
// terminal emulator knows, so it works in a container that has no terminfo.
#pragma once

#include <termios.h>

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

  // It blocks the signals that it watches, so make it before any other thread.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { leave(); }

  void draw(const std::string& frame);
  // Returns early on a key, or if the frame must be drawn again. A signal to end counts as kQuit.
  Key wait(std::chrono::steady_clock::time_point until);

 private:
  void enter();
  void leave();
  Key on_signal();

  Fd signals_;
  termios found_{};
  std::string drawn_;
};

}  // namespace tempod::inline ctl
