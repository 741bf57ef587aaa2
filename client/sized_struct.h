// The C ABI's structs, which a program may know in an older or a newer form than this library.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "client/include/tempod.h"
#include "proto/base/error.h"

namespace tempod::inline client {

// Each struct's size in the first release. These never change.
constexpr std::size_t first_size(const tempod_collectives*) { return 32; }
constexpr std::size_t first_size(const tempod_config*) { return 136; }
constexpr std::size_t first_size(const tempod_batch*) { return 104; }
constexpr std::size_t first_size(const tempod_stats*) { return 288; }
inline constexpr std::size_t kMaxStructBytes = 4096;  // more is a size that was never set

template <typename Pointee>
Pointee& required(Pointee* pointer, const char* name) {
  if (pointer == nullptr) refuse(name, " must not be null");
  return *pointer;
}

template <typename Struct>
std::size_t size_of(const Struct* theirs, const char* name) {
  const std::size_t size = required(theirs, name).size;
  if (size < first_size(theirs) || size > kMaxStructBytes) {
    refuse(name, ".size is ", size, "; set it with sizeof");
  }
  return size;
}

// Fields that the program lacks are zero. Fields that this library lacks must be.
template <typename Struct>
Struct copy_in(const Struct* theirs, const char* name) {
  const std::size_t size = size_of(theirs, name);
  if (size == sizeof(Struct)) return *theirs;
  const std::size_t shared = std::min(size, sizeof(Struct));
  const auto unknown = std::span(reinterpret_cast<const char*>(theirs), size).subspan(shared);
  if (std::ranges::any_of(unknown, [](char byte) { return byte != 0; })) {
    refuse(name, " sets a field past the ", sizeof(Struct), " bytes that this library knows; ",
           "leave it at zero, or use a library as new as the header");
  }
  Struct ours{};
  std::memcpy(&ours, theirs, shared);
  return ours;
}

// Fields that this library lacks become zero.
template <typename Struct>
void copy_out(Struct ours, Struct* theirs, const char* name) {
  ours.size = size_of(theirs, name);
  std::memset(theirs, 0, ours.size);
  std::memcpy(theirs, &ours, std::min(ours.size, sizeof ours));
}

}  // namespace tempod::inline client
