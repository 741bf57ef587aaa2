#include "daemon/model/estimate.h"

#include <cmath>

#include "daemon/model/data_type.h"
#include "daemon/model/gpu.h"

namespace tempod::inline model {
namespace {

constexpr std::string_view kAssumedDataType = "bf16";
// The TEMPO paper's b is 1.13 to 1.24 times an expert's bytes over the memory bandwidth.
constexpr double kStreamingOverhead = 1.18;
// On an H100's data sheet, each of the paper's four values of beta is the time at peak FLOPS plus
// that of one byte of memory traffic for about this many operations.
constexpr double kOperationsPerByte = 540;
// The link that gives the paper's gamma for DeepSeek-V3 in fp8.
constexpr double kAssumedLinkGigabytesPerS = 215;

const DataType& data_type_of(const Hardware& hardware) {
  const DataType* type = find_data_type(hardware.dtype);
  return type != nullptr ? *type : *find_data_type(kAssumedDataType);
}

Cost estimate_cost(const Hardware& hardware, const GpuSpeed& gpu) {
  const DataType& type = data_type_of(hardware);
  const double weights = 3.0 * hardware.hidden * hardware.ffn;
  const double bytes_per_us = gpu.terabytes_per_s * 1e6;
  const double operations_per_us = gpu.teraflops(type.compute_bits) * 1e6;
  Cost cost = kDefaultCost;  // for the fixed times and the tile
  cost.b = to_four_digits(kStreamingOverhead * weights * type.weight_bytes / bytes_per_us);
  cost.b2 = to_four_digits(cost.b / 3);
  cost.beta = to_four_digits(2 * weights *
                             (1 / operations_per_us + 1 / (kOperationsPerByte * bytes_per_us)));
  cost.gamma = to_four_digits(traffic_per_token_us(hardware, kAssumedLinkGigabytesPerS));
  return cost;
}

std::string assumption(const std::string& given, const char* what, std::string_view assumed) {
  return (given.empty() ? std::string(" No ") + what + " is named"
                        : std::string(" The ") + what + " " + given + " is unknown") +
         ", so " + std::string(assumed) + " is assumed.";
}

}  // namespace

Profile estimate_profile(const Hardware& hardware) {
  Profile profile{.name = "estimate", .origin = Origin::kEstimated, .hardware = hardware};
  profile.hardware.kernel.clear();
  profile.hardware.dtype = data_type_of(hardware).name;
  if (find_gpu(hardware.gpu) == nullptr) profile.hardware.gpu = kAssumedGpu;
  const Gpu& gpu = *find_gpu(profile.hardware.gpu);
  profile.costs = {{0, estimate_cost(hardware, gpu.speed)}};

  profile.source = "Estimated from the experts' shape and the data sheet of the " +
                   std::string(gpu.name) + "; nothing was timed.";
  if (find_gpu(hardware.gpu) == nullptr) {
    profile.source += assumption(hardware.gpu, "GPU", gpu.name);
  }
  if (find_data_type(hardware.dtype) == nullptr) {
    profile.source += assumption(hardware.dtype, "data type", kAssumedDataType);
  }
  return profile;
}

double traffic_per_token_us(const Hardware& hardware, double gigabytes_per_s) {
  const int bytes_out = data_type_of(hardware).compute_bits <= 8 ? 1 : 2;
  return hardware.hidden * (bytes_out + 2.0) / (gigabytes_per_s * 1e3);
}

double to_four_digits(double value) {
  constexpr double kNegligible = 1e-12;
  if (value < kNegligible) return 0;
  const int decimals = 3 - static_cast<int>(std::floor(std::log10(value)));
  // Powers of ten are exact, and their reciprocals are not.
  const double scale = std::pow(10.0, std::abs(decimals));
  return decimals > 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

}  // namespace tempod::inline model
