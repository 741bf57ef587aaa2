// A table of timings. The first byte says whose: the experts' or the all-to-all's.
#include "daemon/formats/timings_csv.h"
#include "proto/rules/limits.h"
#include "tests/fuzz/target.h"

namespace tempod::fuzz {
namespace {

void check_timings(const std::vector<Timing>& timings, int least_active, int most_active) {
  EXPECT(!timings.empty());
  for (const auto& [active, tokens, time_us, batch_picks] : timings) {
    EXPECT(active >= least_active && active <= most_active && tokens >= active);
    EXPECT(time_us > 0 && time_us <= 1e8 && batch_picks >= 0);
  }
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string untidy =
      "E\xef\xbb\xbfTitle\r\nLayout;Active Experts;tokens;time_us;note\r\n# comment\r\n"
      "masked;2;\"16\";31.25;\"a;b\"\r\n\r\ncontiguous;2;16.0;30\r\n";
  const std::string whole_layer =
      "Egpu,hidden,ffn,layout,group_tokens,top_k,active_experts,tokens,time_us\n"
      "H200,64,32,whole-layer,16,8,2,4,9\n";
  return {"Eactive_experts,tokens,time_us\n1,8,20.5\n4,1e3,+99\n", untidy, whole_layer,
          "Ttokens\ttime_us\n0\t25\ntokens\ttime_us\n64\t31\n", "T|tokens|time_us|\n|1|2|\n"};
}

void check(std::string_view input) {
  if (input.starts_with('T')) {
    return check_timings(read_traffic_timings(as_file(input.substr(1))), 0, 0);
  }
  if (!input.starts_with('E')) return;
  const std::vector<LayoutTimings> layouts = read_expert_timings(as_file(input.substr(1))).layouts;
  EXPECT(layouts.size() == 1 || (layouts.size() == 2 && layouts[0].layout == "masked"));
  for (const LayoutTimings& layout : layouts) check_timings(layout.timings, 1, kMaxSlots);
}

}  // namespace tempod::fuzz
