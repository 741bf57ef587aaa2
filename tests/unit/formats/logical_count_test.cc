#include "daemon/formats/logical_count.h"

#include <catch2/catch.hpp>

#include <sstream>

namespace tempod {
namespace {

using Catch::Contains;
using Rows = std::vector<std::vector<double>>;

LogicalCount parse(const std::string& text) {
  std::istringstream input(text);
  return read_logical_count(input);
}

LogicalCount counts(const std::string& value) {
  return parse("{\"logical_count\": " + value + "}");
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

}  // namespace

TEST_CASE("logical_count takes floats and drops dense layers") {
  const LogicalCount record = counts("[[0, 0.0], [1.5, 2e1], [0, 0], [0, 4]]");
  CHECK(record.totals == Rows{{1.5, 20}, {0, 4}});
  CHECK(record.dense == std::vector{true, false, true, false});
  CHECK(record.steps == 1);
}

TEST_CASE("logical_count adds up its steps and does not count the empty ones") {
  const LogicalCount record = counts("[[[0, 0], [1, 2]], [[0, 0], [0, 0]], [[0, 0], [10, 0]]]");
  CHECK(record.totals == Rows{{11, 2}});
  CHECK(record.steps == 2);
}

TEST_CASE("logical_count reads past a BOM, CRLF and other keys") {
  CHECK(parse("\xef\xbb\xbf\r\n{\"rank\": 0, \"old\": {\"logical_count\": [[9]]},\r\n"
              "\"logical_count\": [[1, 2]],\r\n\"more\": [[3, null]]}\r\n\r\n")
            .totals == Rows{{1, 2}});
}

TEST_CASE("a bad logical_count is refused with the place and the cause") {
  const auto [value, cause] = GENERATE(table<std::string, std::string>({
      {"[[0, 0], [0, 0]]", "only zeros"},
      {"[[1, 2], [3]]", "logical_count[1] has 1 entries where those before it have 2"},
      {"[[[1], [2]], [[3]]]", "logical_count[1] has 1 entries"},
      {"[[1, -2]]", "logical_count[0][1] is -2"},
      {"[[1, 1e300]]", "logical_count[0][1] is 1e+300"},
      {"[[1, \"2\"]]", "logical_count[0][1] is the text \"2\""},
      {"[[1, null]]", "logical_count[0][1] is null"},
      {"[[1, NaN]]", "not valid JSON"},
      {"[[1], [[2]]]", "logical_count[1][0] is a list"},
      {"[[[1]], [2]]", "logical_count[1][0] is a number"},
      {"[[[[1]]]]", "logical_count[0][0][0] is a list"},
      {"[1, 2]", "logical_count[0] is a number"},
      {"7", "logical_count is a number"},
      {"{}", "logical_count is an object"},
      {"[]", "logical_count is an empty list"},
      {"[[1]], \"logical_count\": [[2]]", "given twice"},
      {"[[1]]} {", "not valid JSON"},
  }));
  CHECK_THROWS_WITH(counts(value), Contains(cause));
}

TEST_CASE("logical_count is refused past its limits, and read at them") {
  CHECK(counts("[[1" + repeated(",1", 8191) + "]]").totals.front().size() == 8192);
  CHECK_THROWS_WITH(counts("[[1" + repeated(",1", 8192) + "]]"), Contains("over 8192 experts"));
  CHECK(counts("[[1]" + repeated(",[1]", 511) + "]").totals.size() == 512);
  CHECK_THROWS_WITH(counts("[[1]" + repeated(",[1]", 512) + "]"), Contains("over 512 layers"));
  CHECK_THROWS_WITH(parse(repeated("[", 100'000)), Contains("nests deeper than 16"));
}

TEST_CASE("other JSON files of an engine are named for what they are") {
  CHECK_THROWS_WITH(parse(R"({"model_type": "qwen3_moe"})"), Contains("config.json"));
  CHECK_THROWS_WITH(parse(R"({"physical_to_logical_map": [[0]]})"), Contains("a placement"));
  CHECK_THROWS_WITH(parse("[[1, 2]]"), Contains("no key \"logical_count\""));
}

}  // namespace tempod
