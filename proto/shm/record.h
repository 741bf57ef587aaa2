// One writer's record in shared memory, read by a process that does not trust it. A sequence word
// catches a write in progress and a checksum catches all else. Neither side ever waits.
//
//   word 0  sequence: 2 * stamp - 1 during a write, 2 * stamp after it, 0 if never written
//   word 1  checksum of the stamp and of all that follows
//   word 2  two fields
//   word 4  the body, padded with zeros to whole words
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "proto/rules/hash.h"

namespace tempod::shm {

using Word = std::uint64_t;
using Fields = std::array<Word, 2>;

static_assert(std::endian::native == std::endian::little);
static_assert(std::atomic_ref<Word>::is_always_lock_free);

class Record {
 public:
  enum class Read { kWhole, kBusy, kDamaged };

  static constexpr std::size_t kHeaderWords = 4;
  // Records start on cache lines of their own.
  static constexpr std::size_t words_for(std::size_t body_bytes) {
    return (kHeaderWords * sizeof(Word) + body_bytes + 63) / 64 * 8;
  }

  explicit Record(Word* words) : words_(words) {}

  // The stamp of the finished write that the record holds, or 0.
  Word stamp() const {
    const Word sequence = at(0).load(std::memory_order_acquire);
    return sequence % 2 == 0 ? sequence / 2 : 0;
  }

  // The stamp of the latest write to have begun, finished or not, or 0.
  Word begun() const {
    const Word sequence = at(0).load(std::memory_order_acquire);
    return sequence / 2 + sequence % 2;
  }

  // Stamps start at 1 and grow with each write.
  void write(Word stamp, const Fields& fields, std::span<const std::byte> body = {}) const {
    at(0).store(2 * stamp - 1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_release);
    Word checksum = hash_step(kHashStart, stamp);
    std::size_t next = 2;
    const auto put = [&](Word word) {
      checksum = hash_step(checksum, word);
      at(next++).store(word, std::memory_order_relaxed);
    };
    for (const Word field : fields) put(field);
    for_each_word(body, [&](const std::byte* bytes, std::size_t size) {
      Word word = 0;
      std::memcpy(&word, bytes, size);
      put(word);
    });
    at(1).store(checksum, std::memory_order_relaxed);
    at(0).store(2 * stamp, std::memory_order_release);
  }

  // Copies out the write that `stamp()` named. The copy means something only if it is kWhole.
  Read read(Word stamp, Fields& fields, std::span<std::byte> body = {}) const {
    Word checksum = hash_step(kHashStart, stamp);
    std::size_t next = 2;
    const auto take = [&] {
      const Word word = at(next++).load(std::memory_order_relaxed);
      checksum = hash_step(checksum, word);
      return word;
    };
    for (Word& field : fields) field = take();
    for_each_word(body, [&](std::byte* bytes, std::size_t size) {
      const Word word = take();
      std::memcpy(bytes, &word, size);
    });
    const Word written = at(1).load(std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (at(0).load(std::memory_order_relaxed) != 2 * stamp) return Read::kBusy;
    return checksum == written ? Read::kWhole : Read::kDamaged;
  }

 private:
  template <typename Byte, typename Visit>
  static void for_each_word(std::span<Byte> bytes, Visit visit) {
    const std::size_t rest = bytes.size() % sizeof(Word);
    const std::size_t whole = bytes.size() - rest;
    for (std::size_t i = 0; i < whole; i += sizeof(Word)) visit(&bytes[i], sizeof(Word));
    if (rest > 0) visit(&bytes[whole], rest);
  }

  std::atomic_ref<Word> at(std::size_t index) const { return std::atomic_ref(words_[index]); }

  Word* words_;
};

}  // namespace tempod::shm
