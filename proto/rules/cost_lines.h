// The cost model. A rank with G slots that get tokens, N tokens and T tiles takes the largest of
// three lines:
//
//     memory    a + b * G + b2 * (T - G)
//     compute   c + beta * N
//     traffic   c2 + gamma * N
//
// T - G is the rank's *later tiles*: those after the first of each active slot.
//
// `Number` is the type of the arithmetic: double, float in vector loops, or the kernel's integers.
// `Terms` is any struct with the terms that a function reads, such as Cost or RankCost.
//
// Three other forms are derived from these lines, and their tests compare them with this file: the
// inverse (solver/batch), the moments (solver/math/rank_moments.h) and the fit's design matrix.
#pragma once

#include <type_traits>

#include "proto/rules/host_device.h"

namespace tempod {

// Never deduced from an argument, or a count of tokens would round the terms to integers.
template <typename Number>
using LineInput = std::type_identity_t<Number>;

// What slots add to the memory line. It adds up over a rank's slots.
template <typename Number = double, typename Terms>
TEMPOD_HOST_DEVICE Number memory_added(const Terms& cost, LineInput<Number> active,
                                       LineInput<Number> later_tiles) {
  return static_cast<Number>(cost.b) * active + static_cast<Number>(cost.b2) * later_tiles;
}

// What tokens add to the compute line.
template <typename Number = double, typename Terms>
TEMPOD_HOST_DEVICE Number compute_added(const Terms& cost, LineInput<Number> tokens) {
  return static_cast<Number>(cost.beta) * tokens;
}

// `added` is the sum of memory_added over the rank's slots.
template <typename Number = double, typename Terms>
TEMPOD_HOST_DEVICE Number memory_line(const Terms& cost, LineInput<Number> added) {
  return static_cast<Number>(cost.a) + added;
}

template <typename Number = double, typename Terms>
TEMPOD_HOST_DEVICE Number compute_line(const Terms& cost, LineInput<Number> tokens) {
  return static_cast<Number>(cost.c) + compute_added<Number>(cost, tokens);
}

template <typename Number = double, typename Terms>
TEMPOD_HOST_DEVICE Number traffic_line(const Terms& cost, LineInput<Number> tokens) {
  return static_cast<Number>(cost.c2) + static_cast<Number>(cost.gamma) * tokens;
}

// The larger of the two lines that depend on tokens alone.
template <typename Number = double, typename Terms>
TEMPOD_HOST_DEVICE Number token_time(const Terms& cost, LineInput<Number> tokens) {
  const Number compute = compute_line<Number>(cost, tokens);
  const Number traffic = traffic_line<Number>(cost, tokens);
  return traffic < compute ? compute : traffic;
}

// The largest of all three. `added` is as for memory_line.
template <typename Number = double, typename Terms>
TEMPOD_HOST_DEVICE Number rank_time(const Terms& cost, LineInput<Number> added,
                                    LineInput<Number> tokens) {
  const Number memory = memory_line<Number>(cost, added);
  const Number by_tokens = token_time<Number>(cost, tokens);
  return by_tokens < memory ? memory : by_tokens;
}

}  // namespace tempod
