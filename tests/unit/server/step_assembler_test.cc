#include "daemon/server/core/step_assembler.h"

#include <catch2/catch.hpp>

namespace tempod {
namespace {

using Catch::Contains;
using Counts = std::vector<Count>;

// Ranks 0 and 1 are on one node, and rank 2 on another.
struct ThreeRanks {
  ThreeRanks() {
    for (const int rank : {0, 1, 2}) assembler.set_live(rank, true);
  }
  void add(int rank, std::uint64_t step, const Counts& counts = {1, 1, 1, 1}, int tokens = 6) {
    assembler.add(rank, {step, static_cast<std::uint64_t>(tokens), counts}, now);
  }

  Clock::time_point now;
  std::vector<WholeStep> whole;
  StepAssembler assembler{{.ranks = 3, .ranks_per_node = 2, .layers = 2, .experts = 2, .slots = 3},
                          [this](const WholeStep& step) { whole.push_back(step); }};
};

}  // namespace

TEST_CASE_METHOD(ThreeRanks, "interleaved steps are added up apart, by node") {
  add(0, 7, {1, 2, 3, 4});
  add(0, 8, {100, 100, 100, 100});
  add(2, 7, {5, 6, 7, 8});
  CHECK(whole.empty());
  add(1, 7, {10, 20, 30, 40});
  REQUIRE(whole.size() == 1);
  CHECK(whole[0].counts == Counts{11, 22, 5, 6, 33, 44, 7, 8});
  CHECK(whole[0].ranks == 3);
  CHECK(whole[0].size_class == 2);
}

TEST_CASE_METHOD(ThreeRanks, "a step that lacks a live rank at its deadline is dropped") {
  for (const int step : {1, 2, 3}) {
    add(0, step);
    add(2, step);
  }
  assembler.expire(now + StepAssembler::kDeadline / 2);
  CHECK(assembler.dropped() == 0);
  assembler.expire(now + StepAssembler::kDeadline);
  CHECK(assembler.dropped() == 3);
  CHECK(whole.empty());
  CHECK_THAT(assembler.drop_reason(), Contains("rank 1 does not report"));
  for (const int rank : {0, 1, 2}) add(rank, 4);
  CHECK(assembler.drop_reason().empty());
}

TEST_CASE_METHOD(ThreeRanks, "a step does not wait for a rank that has left") {
  add(0, 1);
  add(2, 1);
  assembler.set_live(1, false);
  REQUIRE(whole.size() == 1);
  CHECK(whole[0].ranks == 2);
}

TEST_CASE_METHOD(ThreeRanks, "a rank that runs ahead cannot fill the memory") {
  for (int step = 0; step < 1000; ++step) add(0, step);
  CHECK(assembler.dropped() == 1000 - StepAssembler::kMaxOpenSteps);
}

TEST_CASE_METHOD(ThreeRanks, "a step number that is used twice makes two steps") {
  for (const int rank : {0, 0, 1, 2, 2, 1}) add(rank, 5);
  REQUIRE(whole.size() == 2);
  CHECK(whole[1].counts == Counts{2, 2, 1, 1, 2, 2, 1, 1});
}

TEST_CASE_METHOD(ThreeRanks, "ranks that disagree on the batch size are told so") {
  for (const int step : {1, 2, 3}) {
    for (const int rank : {0, 1, 2}) add(rank, step, {1, 1, 1, 1}, 6 + 100 * rank);
  }
  CHECK(whole.empty());
  CHECK_THAT(assembler.drop_reason(), Contains("group_tokens"));
}

TEST_CASE_METHOD(ThreeRanks, "bad counts are refused, and leave the step as it was") {
  CHECK_THROWS_WITH(add(0, 1, {1, 2, 3}), Contains("has 3 counts; send 4"));
  CHECK_THROWS_WITH(add(0, 1, {1, 1, 1, static_cast<Count>(-1)}), Contains("layer 1 in step 1"));
  for (const int rank : {0, 1, 2}) add(rank, 1);
  REQUIRE(whole.size() == 1);
  CHECK(whole[0].counts == Counts{2, 2, 1, 1, 2, 2, 1, 1});
}

}  // namespace tempod
