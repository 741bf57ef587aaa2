#include "daemon/model/launch_time.h"

#include <algorithm>
#include <array>
#include <span>

namespace tempod::inline model {
namespace {

struct Point {
  double picks, us;
};

// For 4 to 16,384 tokens of top-8 on an H200, in a graph with a warm cache.
constexpr std::array<Point, 6> kTable{
    {{32, 1.7}, {128, 1.8}, {512, 1.8}, {2048, 2.4}, {65536, 2.9}, {131072, 4.4}}};
// The same for a prototype of the search. Past 256 tokens there is a second launch.
constexpr std::array<Point, 7> kSearch{
    {{32, 2.3}, {128, 2.8}, {512, 3.3}, {2048, 3.7}, {2056, 4.8}, {65536, 5.3}, {131072, 6.8}}};
constexpr double kRoundUs = 0.3;

// Linear between points, constant before the first, and extrapolated past the last.
double interpolate(std::span<const Point> points, double picks) {
  const auto next =
      std::ranges::lower_bound(points.first(points.size() - 1), picks, {}, &Point::picks);
  if (next == points.begin()) return next->us;
  const Point &low = next[-1], &high = next[0];
  return low.us + (high.us - low.us) * (picks - low.picks) / (high.picks - low.picks);
}

}  // namespace

double table_launch_us(double picks) { return interpolate(kTable, picks); }

double search_launch_us(double picks, double rounds) {
  return interpolate(kSearch, picks) + kRoundUs * rounds;
}

}  // namespace tempod::inline model
