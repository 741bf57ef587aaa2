// Where the tokens of a server's batches lie in a trace whose requests are known. Steps are drawn
// independently, so that a few of them see many requests.
#pragma once

#include <string>
#include <vector>

#include "daemon/planner/workloads/trace.h"

namespace tempod::inline planner {

class RequestBatches {
 public:
  // Of the requests that are held out, or of the others. There must be some.
  RequestBatches(std::span<const TraceRequest> requests, bool held_out, int tokens_per_rank);

  // How many have tokens to play.
  int requests() const { return static_cast<int>(parts_.size()); }
  // Where a step's tokens from `first` on lie: `tokens` of them, or up to the end of their run.
  TokenRange run_of(int step, std::int64_t first, std::int64_t tokens) const;
  // How the tokens are played, in batches of this many over all ranks.
  std::string describe(std::int64_t batch_tokens) const;

 private:
  TokenRange decode_token(int step, std::int64_t position) const;
  TokenRange prefill_run(int step, std::int64_t first, std::int64_t tokens) const;

  int tokens_per_rank_;
  bool is_prefill_;
  bool plays_prompts_;              // a capture may lack the part that the batches call for
  std::vector<TokenRange> parts_;   // each request's prompt, or its decoded tokens
  std::vector<std::int64_t> ends_;  // [parts]: the tokens up to and with each
  std::vector<int> strides_;        // each visits all parts before it repeats one
};

}  // namespace tempod::inline planner
