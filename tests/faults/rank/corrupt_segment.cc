#include "tests/faults/rank/corrupt_segment.h"

#include <fstream>
#include <span>
#include <string>

#include "proto/shm/segment.h"

namespace tempod::faults {
namespace {

using shm::Record;
using shm::Word;
using Words = std::span<Word>;

// A second mapping of the segment, which stays valid if the link thread drops its own.
Words map_segment_again() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/memfd:tempod ") == std::string::npos) continue;
    std::size_t digits = 0;
    const std::uintptr_t start = std::stoull(line, &digits, 16);
    const std::size_t bytes = std::stoull(line.substr(digits + 1), nullptr, 16) - start;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as text
    void* again = ::mremap(reinterpret_cast<void*>(start), 0, bytes, MREMAP_MAYMOVE);
    if (again != MAP_FAILED) return {static_cast<Word*>(again), bytes / sizeof(Word)};
  }
  return {};
}

// The areas of docs/protocol.md.
Words pick_area(Words segment, Garbage target, std::mt19937& random) {
  const auto take = [&](std::size_t records, std::size_t body_bytes) {
    const Words area = segment.first(records * Record::words_for(body_bytes));
    segment = segment.subspan(area.size());
    return area;
  };
  const Words ack = take(1, sizeof(shm::AckBody));
  const Words lease = take(1, sizeof(shm::LeaseBody));
  const Words placements = take(kLayers, kSlots * sizeof(std::int32_t));
  const Words steps = take(shm::kStepRing, sizeof(Count) * kLayers * kExperts);
  const Words times = take(shm::kTimeRing, sizeof(shm::TimeBody));
  const Words tables = segment;  // the rest
  if (target == Garbage::kForRank) return random() % 3 == 0 ? lease : tables;
  return std::array{ack, placements, placements, steps, times}[random() % 5];
}

}  // namespace

bool corrupt_segment(Garbage target, std::uint32_t pattern, std::mt19937& random) {
  const Words segment = map_segment_again();
  if (segment.empty()) return false;
  Words area = pick_area(segment, target, random);
  if (random() % 2 == 0) {
    area = area.subspan(random() % area.size());
    area = area.first(1 + random() % area.size());
  }
  for (Word& word : area) {
    const Word high = random();
    const Word noise = high << 32 | random();
    const std::atomic_ref shared(word);
    const Word flipped = noise % 16 == 0 ? shared ^ Word { 1 } << (noise >> 58) : shared.load();
    shared.store(std::array{noise, Word{0}, ~Word{0}, flipped}[pattern % 4],
                 std::memory_order_relaxed);
  }
  ::munmap(segment.data(), segment.size_bytes());
  return true;
}

}  // namespace tempod::faults
