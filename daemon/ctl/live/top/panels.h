// The tables of `tempoctl top`. Each is a heading and at most `rows` lines, for rows of 1 or more.
#pragma once

#include <string>

#include "proto/tempod.pb.h"

namespace tempod::inline ctl {

// It scrolls to `chosen`, and marks it unless it is negative.
std::string groups_panel(const v1::Status& status, int chosen, int columns, int rows);
// If the ranks do not fit, each line stands for a run of them, and shows its slowest.
std::string ranks_panel(const v1::Model& model, int columns, int rows);
std::string layers_panel(const v1::Model& model, int rows);

}  // namespace tempod::inline ctl
