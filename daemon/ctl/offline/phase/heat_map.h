// One panel of the phase diagram as SVG, with its corner at the origin, and the marks of its
// legend.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "daemon/planner/phase/diagram.h"

namespace tempod::inline ctl {

using Colour = std::array<int, 3>;

inline constexpr const char* kMutedText = "fill='#57606a'";

// `depth` is from 0, a pale tint, to 1.
std::string tinted_box(double x, double y, double width, double height, Colour colour,
                       double depth);
std::string boundary_line(const std::string& points, bool dashed);
std::string own_point_mark(double x, double y, double radius);

class HeatMap {
 public:
  explicit HeatMap(const PhaseDiagram& diagram) : diagram_(diagram) {}

  double width() const;
  double height() const;
  std::string draw(const std::function<double(const PhaseCell&)>& gain,
                   const std::function<Colour(const PhaseCell&)>& hue) const;

 private:
  double x(double size) const;
  double y(double skew) const;
  std::string axes() const;
  std::string regions() const;
  std::string boundary(std::optional<double> Boundary::*size) const;
  std::string own_point(double gain) const;

  const PhaseDiagram& diagram_;
};

}  // namespace tempod::inline ctl
