#include "daemon/ctl/live/top/terminal.h"

#define NCURSES_NOMACROS  // they would take names such as move and erase
#include <curses.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <sstream>
#include <utility>

#include "proto/base/error.h"

namespace tempod::inline ctl {
namespace {

constexpr int kEscapeDelayMs = 25;

// Signals are read from a descriptor, so that ncurses is never called from a handler.
Fd watch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // Without a handler here, ncurses would discard a Ctrl-Z that is pending when it draws.
  std::signal(SIGTSTP, [](int) {});
  return Fd(checked(::signalfd(-1, &signals, SFD_CLOEXEC), "signalfd"));
}

void start_curses() {
  // Frames are UTF-8, and containers often set no locale.
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) std::setlocale(LC_CTYPE, "");
  ::use_env(false);  // $LINES and $COLUMNS may be stale
  ::use_tioctl(true);
  // A server often lacks the entry for the user's terminal, and nearly all can act as xterm.
  if (::newterm(nullptr, stdout, stdin) == nullptr &&
      ::newterm("xterm", stdout, stdin) == nullptr) {
    refuse("there is no terminfo entry for $TERM or xterm; install ncurses-base, or use --once");
  }
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::typeahead(-1);  // pending keys must not postpone a redraw
  ::nodelay(stdscr, true);
  ::keypad(stdscr, true);
  ::set_escdelay(kEscapeDelayMs);
  // For terminals that do not switch to application mode.
  ::define_key("\x1b[A", KEY_UP);
  ::define_key("\x1b[B", KEY_DOWN);
}

// The screen is erased first, or tmux spills long lines into its history after a resize.
void leave_curses() {
  ::erase();
  ::refresh();
  ::endwin();
}

// A serial line reports no size, and keeps terminfo's.
void follow_window_size() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  if (size.ws_col > 0 && size.ws_row > 0) ::resize_term(size.ws_row, size.ws_col);
  ::clearok(stdscr, true);
}

// Reads all pending input, and returns the last key that means something.
Key read_key() {
  int typed = ::getch();
  if (typed == ERR) return Key::kQuit;  // readable but empty: the terminal is gone
  Key key = Key::kNone;
  for (; typed != ERR; typed = ::getch()) {
    if (typed == 'q') return Key::kQuit;
    if (typed == 'j' || typed == KEY_DOWN) key = Key::kDown;
    if (typed == 'k' || typed == KEY_UP) key = Key::kUp;
  }
  return key;
}

}  // namespace

bool Terminal::is_present() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0 &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

Size Terminal::size() { return {.columns = COLS, .rows = LINES}; }

Terminal::Terminal() : signals_(watch_signals()) { start_curses(); }

Terminal::~Terminal() { leave_curses(); }

void Terminal::draw(const std::string& frame) {
  if (std::exchange(drawn_, frame) == frame) return;
  ::erase();
  std::istringstream lines(frame);
  int row = 0;
  for (std::string line; std::getline(lines, line); ++row) ::mvaddstr(row, 0, line.c_str());
  ::redrawwin(stdscr);  // every line, to overwrite anything that gRPC has logged
  ::refresh();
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
    leave_curses();
    ::raise(SIGSTOP);
    ::refresh();  // enters curses mode again
  } else if (signal.ssi_signo != SIGWINCH) {
    return Key::kQuit;
  }
  follow_window_size();
  drawn_.clear();
  return Key::kNone;
}

}  // namespace tempod::inline ctl
