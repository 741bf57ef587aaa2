// The flags that list batch sizes, shared by advise and place.
#pragma once

#include <vector>

#include "daemon/ctl/offline/setup_flags.h"

namespace tempod::inline ctl {

struct SizeFlags {
  bool same_tokens = false;
  std::vector<int> batch_tokens;
  std::vector<int> tokens_per_rank;

  std::vector<Option> options();

  // What `setup` chooses, for the kind of ranks that these flags name.
  ChosenSetup choose(SetupFlags setup) const;
  // The flags' sizes, else a real group's, else defaults, which join the assumptions.
  std::vector<int> sizes_for(ChosenSetup& chosen) const;
  bool are_assumed(const ChosenSetup& chosen) const {
    return batch_tokens.empty() && tokens_per_rank.empty() && chosen.sizes.empty();
  }
};

// "--batch-tokens" or "--tokens-per-rank"
const char* size_flag(const Setup& setup);
// "tokens a batch" or "tokens a rank"
const char* size_unit(const Setup& setup);
// The JSON keys of one size, as replay has them.
nlohmann::ordered_json size_json(const Setup& setup, int size);

}  // namespace tempod::inline ctl
