// Device work for ranks that share their tables by a broadcast. Only the device sees what arrived,
// so the device must choose. A job is a number of independent items, written once for the kernel
// and its twin.
//
// A row is one layer's table: a chunk whose x and y are the epoch, then the cuts and the search
// parameters that it replaces in the layer's record.
#pragma once

#include <variant>

#include "kernels/route_math.h"
#include "kernels/same_step/checks.h"

namespace tempod::inline kernels {

struct CopyJob {
  Chunk* destination;
  const Chunk* source;  // null for zeros
  int items;

  TEMPOD_HOST_DEVICE void operator()(int i) const {
    destination[i] = source != nullptr ? source[i] : Chunk{};
  }
};

// Copies broadcast rows into the table cache. In the message's header, x is the size class of its
// rows (`size_classes` if it has none), y has a bit for each class whose cached rows stay valid,
// and z is the ranks' Agreement.
struct CacheRowsJob {
  const Chunk* header;
  const Chunk* rows;  // [layers]
  Chunk* cache;       // [size classes][layers] rows
  int size_classes;
  int items;  // the chunks of one class's rows

  TEMPOD_HOST_DEVICE void operator()(int i) const {
    const Chunk fields = *header;
    for (int size_class = 0; size_class < size_classes; ++size_class) {
      if (static_cast<std::uint32_t>(size_class) == fields.x) {
        cache[size_class * items + i] = rows[i];
      } else if ((fields.y >> size_class & 1) == 0) {
        cache[size_class * items + i] = Chunk{};
      }
    }
  }
};

// Copies each layer's cached row into its record if the epochs match, and otherwise its baseline.
struct SelectTablesJob {
  const Chunk* rows;       // [layers]
  const Chunk* baselines;  // [layers] rows, with the epoch of the placement in force
  Chunk* records;
  LayerLayout layout;
  int items;  // layers times layout.table_chunks

  TEMPOD_HOST_DEVICE void operator()(int i) const {
    const int layer = i / layout.table_chunks;
    const int chunk = i % layout.table_chunks;
    const Chunk* row = rows + layer * (1 + layout.table_chunks);
    const Chunk* baseline = baselines + layer * (1 + layout.table_chunks);
    const bool fits = row->x == baseline->x && row->y == baseline->y;
    records[layer * layout.chunks + layout.cuts_at + chunk] = (fits ? row : baseline)[1 + chunk];
  }
};

using Job = std::variant<CopyJob, CacheRowsJob, SelectTablesJob, OpenStepJob, CloseStepJob,
                         WriteChecksumJob, CompareChecksumsJob>;

}  // namespace tempod::inline kernels
