// The memory that one rank shares with tempod. Each side lays it out from the shape in the rank's
// hello, so no offset or size is ever read from it.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <functional>

#include "proto/base/fd.h"
#include "proto/rules/messages.h"
#include "proto/rules/size_class.h"
#include "proto/shm/record.h"

namespace tempod::shm {

inline constexpr int kStepRing = 16;
inline constexpr int kTimeRing = 128;

// The bodies of the small records.
using AckBody = std::array<Word, 3>;    // fallbacks, layers searched, agreement
using LeaseBody = std::array<Word, 2>;  // sample_every, wants_times
using TimeBody = std::array<Word, 2>;   // version, nanoseconds

// Without same-step dispatch, an acknowledgement has its first word alone.
inline std::span<std::byte> bytes_of(AckBody& body, const GroupShape& shape) {
  return std::as_writable_bytes(std::span(body).first(shape.same_step ? body.size() : 1));
}

// A row's body: with same-step dispatch its search, all zeros if it has none; then its cuts.
class RowBody {
 public:
  explicit RowBody(const GroupShape& shape)
      : search_words_(shape.same_step ? search_words_for(shape.ranks) : 0),
        slots_(shape.slots),
        bytes_(cuts_at() + slots_ * sizeof(std::uint16_t)) {}

  std::span<std::byte> bytes() { return bytes_; }

  void pack(const TableRow& row) {
    std::ranges::fill(bytes_, std::byte{});
    std::ranges::copy(std::as_bytes(std::span(row.search)), bytes_.data());
    std::ranges::copy(std::as_bytes(std::span(row.cuts)), bytes_.data() + cuts_at());
  }

  void unpack(TableRow& row) const {
    row.search.resize(search_words_);
    row.cuts.resize(slots_);
    std::copy_n(bytes_.data(), cuts_at(), std::as_writable_bytes(std::span(row.search)).data());
    std::memcpy(row.cuts.data(), bytes_.data() + cuts_at(), std::span(row.cuts).size_bytes());
    if (std::ranges::all_of(row.search, std::logical_not())) row.search.clear();
  }

 private:
  std::size_t cuts_at() const { return search_words_ * sizeof(std::uint32_t); }

  std::size_t search_words_, slots_;
  std::vector<std::byte> bytes_;
};

class Segment {
 public:
  // A new segment whose size is sealed, so that no peer can truncate it into a SIGBUS.
  static Fd create(const GroupShape& shape) {
    Fd memory(checked(::memfd_create("tempod", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
    checked(::ftruncate(memory.get(), Layout(shape).bytes()), "cannot size the shared segment");
    checked(::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
            "cannot seal the shared segment");
    return memory;
  }

  Segment(const GroupShape& shape, const Fd& memory) : shape_(shape), layout_(shape) {
    struct stat file {};
    const int seals = ::fcntl(memory.get(), F_GET_SEALS);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(memory.get(), &file) < 0 ||
        file.st_size != layout_.bytes()) {
      refuse("the shared segment is not sealed at ", layout_.bytes(), " bytes");
    }
    void* mapped =
        ::mmap(nullptr, layout_.bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
    checked(mapped == MAP_FAILED ? -1 : 0, "cannot map the shared segment");
    words_ = static_cast<Word*>(mapped);
  }
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment() { ::munmap(words_, layout_.bytes()); }

  const GroupShape& shape() const { return shape_; }

  // The rank writes these.
  Record ack() const { return record(layout_.ack, 0); }
  Record placement(int layer) const { return record(layout_.placements, layer); }
  Record step(Word stamp) const { return record(layout_.steps, stamp % kStepRing); }
  Record time(Word stamp) const { return record(layout_.times, stamp % kTimeRing); }
  // tempod writes these.
  Record lease() const { return record(layout_.lease, 0); }
  Record table(int size_class, int layer) const {
    return record(layout_.tables, size_class * shape_.layers + layer);
  }

 private:
  struct Area {
    Area(std::size_t start, std::size_t records, std::size_t body_bytes)
        : start(start), stride(Record::words_for(body_bytes)), end(start + records * stride) {}
    std::size_t start, stride, end;  // in words
  };

  struct Layout {
    explicit Layout(const GroupShape& shape)
        : ack(0, 1, sizeof(AckBody)),
          lease(ack.end, 1, sizeof(LeaseBody)),
          placements(lease.end, shape.layers, shape.slots * sizeof(std::int32_t)),
          steps(placements.end, kStepRing, shape.step_counts() * sizeof(Count)),
          times(steps.end, kTimeRing, sizeof(TimeBody)),
          tables(times.end, kSizeClasses * shape.layers, RowBody(shape).bytes().size()) {}
    off_t bytes() const { return static_cast<off_t>(tables.end * sizeof(Word)); }
    Area ack, lease, placements, steps, times, tables;
  };

  Record record(const Area& area, std::size_t index) const {
    return Record(words_ + area.start + index * area.stride);
  }

  GroupShape shape_;
  Layout layout_;
  Word* words_ = nullptr;
};

// Reads a record if it holds a write other than `seen`, and then notes that write in `seen`.
inline bool read_if_new(const Record& record, Word& seen, Fields& fields,
                        std::span<std::byte> body = {}) {
  const Word stamp = record.stamp();
  if (stamp == 0 || stamp == seen) return false;
  const Record::Read read = record.read(stamp, fields, body);
  if (read == Record::Read::kDamaged) refuse("a record in the shared segment fails its checksum");
  if (read == Record::Read::kWhole) seen = stamp;
  return read == Record::Read::kWhole;
}

}  // namespace tempod::shm
