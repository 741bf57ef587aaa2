#include "daemon/formats/joined_experts.h"

#include <algorithm>

#include "proto/base/error.h"

namespace tempod::inline formats {

void JoinedExperts::append(RoutedExperts file) {
  if (!files_.empty() && (file.layers() != layers() || file.top_k() != top_k())) {
    refuse("it has ", file.layers(), " layers of top-", file.top_k(), ", and the first file ",
           layers(), " of top-", top_k(), "; give routing of one model and engine");
  }
  ends_.push_back(tokens() + file.tokens());
  files_.push_back(std::move(file));
}

void JoinedExperts::read(std::int64_t first, std::span<std::int32_t> ids) const {
  const int width = layers() * top_k();
  for (auto at = std::ranges::upper_bound(ends_, first) - ends_.begin(); !ids.empty(); ++at) {
    const std::int64_t left = ends_[at] - first;
    const auto piece = ids.first(std::min<std::size_t>(ids.size(), left * width));
    files_[at].read(files_[at].tokens() - left, piece);
    ids = ids.subspan(piece.size());
    first = ends_[at];
  }
}

}  // namespace tempod::inline formats
