// A stray writer in the rank's own process.
#pragma once

#include <random>

#include "tests/faults/board.h"

namespace tempod::faults {

// Overwrites some of the records that `target` names, in the segment that the client has mapped.
// `pattern` picks noise, zeros, ones or flipped bits. Returns false if there is no segment now.
bool scribble(Garbage target, std::uint32_t pattern, std::mt19937& random);

}  // namespace tempod::faults
