// A .npy of routed experts: a whole file, or a header's dict and the items.
#include "daemon/planner/workloads/trace_workload.h"
#include "tests/fuzz/routing.h"
#include "tests/support/npy_bytes.h"

namespace tempod::fuzz {

std::vector<std::string> seeds() {
  const auto id = [](int token, int layer, int pick) { return layer * (token + pick) % 7; };
  return {npy_bytes({3, 2, 2}, id), npy_bytes({3, 2, 2}, id, {">u2", true, 2}),
          npy_bytes({2, 2, 1}, id, {"<i8", false, 3}), npy_bytes({400, 2, 1}, id, {"|i1"}),
          "{'descr':'|u1','fortran_order':False,'shape':(2,1,2)}" + kSeparator + "\1\2\3\1"};
}

void check(std::string_view input) {
  const std::vector<std::string> parts = parts_of(input);
  const std::string path =
      as_file(parts.size() == 2 ? npy_with_header(parts[0]) + parts[1] : std::string(input));
  const auto read = [&](std::optional<int> experts) {
    return trace_routing(std::make_shared<const Trace>(RoutedExperts(path), experts));
  };
  const Routing routing = read(std::nullopt);
  check_routing(routing, {2, 3});
  check_routing(routing, {64, 2});
  check_routing(read(4), {1, 1});
}

}  // namespace tempod::fuzz
