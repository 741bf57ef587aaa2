// Two real clients, stepped by a thread of the test. A step sleeps for a time that depends on the
// slots that they picked, so a policy has a known gain, which tempod measures like a real one.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "client/include/tempod.h"

namespace tempod {

class MockEngine {
 public:
  // The uniform split gives one rank three quarters of the tokens, and tempo balances them.
  // `gain` is the part of a step's sleep that balance saves.
  MockEngine(const std::string& socket, int transport, double gain,
             const std::string& group = "main");

  // By its own clock, over all steps since the last call. A busy machine adds to every sleep.
  double take_measured_gain();

  std::atomic<bool> paused = false;
  std::atomic<bool> balanced = false;  // in the latest step

 private:
  struct Sums {
    double us = 0;
    int steps = 0;
  };

  void step();

  const double gain_;
  std::vector<std::unique_ptr<tempod_client, void (*)(tempod_client*)>> ranks_;
  std::uint64_t step_ = 0;
  std::mt19937 random_;
  std::mutex mutex_;
  std::array<Sums, 2> sums_;  // by balance
  std::jthread thread_;
};

}  // namespace tempod
