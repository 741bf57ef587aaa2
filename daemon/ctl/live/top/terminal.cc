#include "daemon/ctl/live/top/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <sstream>
#include <utility>

namespace tempod::inline ctl {
namespace {

// The alternate screen, with no cursor and no wrapping; and back. It is erased first, or tmux
// spills its long lines into the history if the window was resized.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[H\x1b[J\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr std::string_view kHome = "\x1b[H", kEraseLine = "\x1b[2K", kEraseBelow = "\x1b[J";

Fd watch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Fd(checked(::signalfd(-1, &signals, SFD_CLOEXEC), "signalfd"));
}

Key read_key() {
  std::array<char, 64> buffer{};
  const auto size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
  if (size <= 0) return Key::kQuit;  // the terminal is gone
  const std::string_view typed(buffer.data(), size);
  if (typed.find('q') != std::string_view::npos) return Key::kQuit;
  if (typed.ends_with('j') || typed.ends_with("\x1b[B")) return Key::kDown;
  if (typed.ends_with('k') || typed.ends_with("\x1b[A")) return Key::kUp;
  return Key::kNone;
}

}  // namespace

bool Terminal::is_present() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0 &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

// A serial line reports no size.
Size Terminal::size() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 && size.ws_row > 0 ? Size{size.ws_col, size.ws_row} : Size{};
}

Terminal::Terminal() : signals_(watch_signals()) {
  checked(::tcgetattr(STDIN_FILENO, &found_), "cannot read the terminal's settings");
  enter();
}

void Terminal::enter() {
  termios by_key = found_;
  by_key.c_lflag &= ~(ICANON | ECHO);
  by_key.c_cc[VMIN] = 1;
  by_key.c_cc[VTIME] = 0;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
  std::cout << kEnter << std::flush;
}

void Terminal::leave() {
  std::cout << kLeave << std::flush;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &found_);
}

void Terminal::draw(const std::string& frame) {
  if (std::exchange(drawn_, frame) == frame) return;
  // A newline after the last row would scroll.
  std::ostringstream bytes;
  std::istringstream lines(frame);
  std::string_view before = kHome;
  for (std::string line; std::getline(lines, line); before = "\n") {
    bytes << before << (lines.peek() == EOF ? kEraseBelow : kEraseLine) << line;
  }
  std::cout << bytes.view() << std::flush;
}

Key Terminal::wait(std::chrono::steady_clock::time_point until) {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(until - std::chrono::steady_clock::now());
  std::array<pollfd, 2> watched{{{signals_.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), std::max<int>(left.count(), 0));
  if (watched[0].revents != 0) return on_signal();
  return watched[1].revents != 0 ? read_key() : Key::kNone;
}

Key Terminal::on_signal() {
  signalfd_siginfo signal{};
  checked(::read(signals_.get(), &signal, sizeof signal), "cannot read a signal");
  if (signal.ssi_signo == SIGTSTP) {
    leave();
    ::raise(SIGSTOP);
    enter();
  } else if (signal.ssi_signo != SIGWINCH) {
    return Key::kQuit;
  }
  drawn_.clear();
  return Key::kNone;
}

}  // namespace tempod::inline ctl
