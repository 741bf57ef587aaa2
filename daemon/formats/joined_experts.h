// The routed experts of several files, with their tokens numbered one file after another.
#pragma once

#include <vector>

#include "daemon/formats/routed_experts.h"

namespace tempod::inline formats {

class JoinedExperts {
 public:
  JoinedExperts() = default;
  explicit JoinedExperts(RoutedExperts file) { append(std::move(file)); }

  // Refuses a file whose layers or top-k are not the first's.
  void append(RoutedExperts file);

  std::int64_t tokens() const { return ends_.empty() ? 0 : ends_.back(); }
  int layers() const { return files_.front().layers(); }
  int top_k() const { return files_.front().top_k(); }
  // As RoutedExperts::read.
  void read(std::int64_t first, std::span<std::int32_t> ids) const;

 private:
  std::vector<RoutedExperts> files_;
  std::vector<std::int64_t> ends_;  // [files]: the tokens up to and with each
};

}  // namespace tempod::inline formats
