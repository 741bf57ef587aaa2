// Simulates a bug in the engine's process that overwrites the client's shared memory.
#pragma once

#include <random>

#include "tests/faults/shared_state.h"

namespace tempod::faults {

// Overwrites some of the records that `target` names, in the segment that the client has mapped.
// `pattern` picks noise, zeros, ones or flipped bits. Returns false if there is no segment now.
bool corrupt_segment(Garbage target, std::uint32_t pattern, std::mt19937& random);

}  // namespace tempod::faults
