// A .npy of the router's picks, [tokens][layers][top_k]. It is read in pieces and never held whole.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "daemon/formats/npy_header.h"
#include "proto/base/fd.h"

namespace tempod::inline formats {

inline constexpr std::int32_t kPaddingId = -1;

class RoutedExperts {
 public:
  explicit RoutedExperts(const std::string& path);

  std::int64_t tokens() const { return header_.shape[0]; }
  int layers() const { return static_cast<int>(header_.shape[1]); }
  int top_k() const { return static_cast<int>(header_.shape[2]); }

  // Fills `ids`, [any number of tokens][layers][top_k], from token `first` on. A negative id
  // becomes kPaddingId, and one past int32 its largest value. Safe from several threads.
  void read(std::int64_t first, std::span<std::int32_t> ids) const;

 private:
  void read_items(std::int64_t first_item, std::span<std::int32_t> ids) const;

  NpyHeader header_;
  Fd file_;
};

}  // namespace tempod::inline formats
