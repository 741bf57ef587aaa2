#pragma once

#include <fmt/core.h>

#include <string_view>

namespace tempod::load {

// Prints figures beside their targets, and remembers a miss.
class Targets {
 public:
  static void show(std::string_view what, double figure) { print(what, figure, ""); }
  void at_most(std::string_view what, double figure, double most) {
    judge(what, figure, fmt::format("at most {:g}", most), figure <= most);
  }
  void at_least(std::string_view what, double figure, double least) {
    judge(what, figure, fmt::format("at least {:g}", least), figure >= least);
  }

  int exit_status() const { return missed_ ? 1 : 0; }

 private:
  static void print(std::string_view what, double figure, std::string_view target) {
    fmt::print("  {:<48}{:>9.2f}  {}\n", what, figure, target);
    std::fflush(stdout);
  }
  void judge(std::string_view what, double figure, const std::string& target, bool met) {
    missed_ |= !met;
    print(what, figure, met ? target : target + ": MISSED");
  }

  bool missed_ = false;
};

}  // namespace tempod::load
