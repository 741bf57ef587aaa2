#pragma once

#include <string>

namespace tempod::inline ctl {

// One line on standard error, if that is a terminal. It is wiped when the bar goes.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(int done, int total);

 private:
  std::string label_;
  bool is_visible_;
  std::size_t columns_ = 0;  // of the line on display
};

}  // namespace tempod::inline ctl
