#include "daemon/formats/problem_line.h"

#include <catch2/catch.hpp>

#include "daemon/formats/cost_json.h"
#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"

namespace tempod {
namespace {

using Catch::Contains;

// A good problem with a JSON merge patch applied: null removes a key.
ProblemLine patched(const std::string& patch) {
  Json problem = Json::parse(R"({"ranks": 2, "phy2log": [0, 1, 0, -1], "counts": [5, 6.0],
                                 "cost": {"a": 1, "b": 2, "c": 3, "beta": 0.5}})");
  problem.merge_patch(Json::parse(patch));
  return parse_problem_line(problem.dump());
}

}  // namespace

TEST_CASE("a problem gives its counts, empty slots, speeds and default constants") {
  const ProblemLine problem = patched(R"({"speeds": [1, 0.5], "name": "x"})");
  CHECK(problem.phy2log == std::vector{0, 1, 0, -1});
  CHECK(problem.batches == std::vector<std::vector<Count>>{{5, 6}});
  CHECK(!problem.is_history);
  CHECK(problem.cluster.speeds == std::vector{1.0, 0.5});
  CHECK(problem.cluster.cost == Cost{.a = 1, .b = 2, .tile = 128, .c = 3, .beta = 0.5});
  CHECK(problem.ignored_keys == std::vector<std::string>{"name"});
}

TEST_CASE("a problem's history keeps its order and its largest counts") {
  const ProblemLine problem = patched(R"({"counts": null, "history": [[1, 2], [4294967295, 0]]})");
  CHECK(problem.is_history);
  CHECK(problem.batches == std::vector<std::vector<Count>>{{1, 2}, {4294967295, 0}});
}

TEST_CASE("a bad problem is refused with the value and the cause") {
  const auto [patch, cause] = GENERATE(table<std::string, std::string>({
      {R"({"ranks": null})", "has no \"ranks\""},
      {R"({"ranks": "2"})", "ranks is the text \"2\""},
      {R"({"ranks": 4294967298})", "ranks is 4294967298"},
      {R"({"phy2log": [0, -2]})", "phy2log[1] is -2"},
      {R"({"counts": [1, -1]})", "counts[1] is -1"},
      {R"({"counts": [1.5, 1]})", "counts[0] is 1.5"},
      {R"({"counts": [4294967296, 1]})", "counts[0] is 4294967296"},
      {R"({"counts": []})", "counts has 0 entries"},
      {R"({"counts": null})", "neither"},
      {R"({"history": [[1, 2]]})", "both"},
      {R"({"counts": null, "history": [[1, 2], [3]]})", "history[1] has 1 counts"},
      {R"({"speeds": [1]})", "1 entries for 2 ranks"},
      {R"({"cost": {"gama": 1}})", "unknown key \"gama\""},
      {R"({"cost": {"beta": null}})", "cost has no \"beta\""},
      {R"({"cost": {"b": -1}})", "cost.b is -1"},
      {R"({"cost": {"tile": 0.5}})", "cost.tile is 0.5"},
      {R"({"cost": 3})", "cost must be an object"},
  }));
  CHECK_THROWS_WITH(patched(patch), Contains(cause));
}

TEST_CASE("JSON that is ambiguous, too deep or too long is refused") {
  CHECK_THROWS_WITH(parse_json_object(R"({"a": {"b": 1, "b": 2}})"), Contains("given twice"));
  CHECK(parse_json_object(R"({"a": {"b": 1}, "b": 2})").size() == 2);
  CHECK_THROWS_WITH(parse_json_object(std::string(100'000, '[')), Contains("nests deeper"));
  CHECK_THROWS_WITH(parse_json_object("[1]"), Contains("must be an object"));
  std::istringstream lines("1234\n12345\n");
  CHECK(read_until(lines, '\n', 4) == "1234");
  CHECK_THROWS_WITH(read_until(lines, '\n', 4), Contains("limit of 4 bytes"));
}

TEST_CASE("a file's bytes reach a message only as printable text") {
  CHECK_THROWS_WITH(patched(R"({"cost": {"\u001b[2J\u0000\u009b": 1}})"),
                    Contains(R"("\x1b[2J\x00\xc2\x9b")"));
  CHECK_THROWS_WITH(parse_json_object("{\"a\": \"\x9b"), !Contains("\x9b") && Contains("UTF-8"));
  CHECK(excerpt(std::string(1000, 'x')).size() < 50);
}

}  // namespace tempod
