// A cost for a model that nobody has timed: the nearest fitted one, carried over to the experts'
// shape, and by data sheets to another GPU or data type.
#pragma once

#include <string>
#include <string_view>

#include "daemon/model/link.h"
#include "daemon/model/profile.h"

namespace tempod::inline model {

// The error of scaling to another GPU. Scaling each fitted GPU to the others misses by no more,
// which a test checks.
inline constexpr double kOtherGpuError = 1.5;

// `hardware` needs a shape. What else it lacks is assumed, and the source says so.
Profile estimate_profile(const Hardware& hardware, const Topology& topology = {});

// How much longer it takes on one GPU than on another to read an expert, and to multiply by it.
struct Scaling {
  double memory;
  double compute;
};
Scaling scaling_between(const Gpu& from, std::string_view from_dtype, const Gpu& to,
                        std::string_view to_dtype);

// SizedCost::replicas_us for a cost on DeepGEMM's masked layout whose active expert takes `b`.
double masked_replicas_us(double b);

// Our spelling. The fused MoE that `calibrate` has timed as sglang or vllm is Triton's.
std::string kernel_name(std::string_view name);

}  // namespace tempod::inline model
