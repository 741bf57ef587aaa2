// Costs that were fitted to measured timings, in a form that holds for any shape of experts.
// scripts/fit_costs/ makes the constants.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace tempod::inline model {

// The terms of a SizedCost. One that ends in _w is for each million of hidden x ffn, and one in _h
// for each thousand of hidden; those of one name add up.
struct ShapeCost {
  int from_tokens_per_rank;
  int tile;
  double a, a_h;
  double b_w, b2_w;
  double c;
  double beta_w, beta_h;
  double delta_h;
  double replicas_w;
};

struct FittedKernel {
  std::string_view gpu;
  std::string_view kernel;
  std::string_view dtype;
  double fit_error;   // mean, relative, on the shapes that were timed
  double cost_error;  // from the misses on shapes left out of the fit, and on uneven loads
  ShapeCost small_batches;
  ShapeCost large_batches;
};

// DeepEP's low-latency dispatch and combine, within one node.
struct FittedLink {
  std::string_view gpu;
  double c2;
  double gigabytes_per_s;
};

std::span<const FittedKernel> fitted_kernels();
std::span<const FittedLink> fitted_links();  // one for each GPU above

}  // namespace tempod::inline model
