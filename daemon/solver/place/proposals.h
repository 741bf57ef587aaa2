// Random small changes to a layout. None loses an expert, takes one out of its zone, or puts one on
// a rank that holds it already.
#pragma once

#include <span>

#include "daemon/solver/math/random.h"
#include "daemon/solver/place/layout.h"

namespace tempod::inline solver {

class Proposals {
 public:
  // The layout may change between calls. `sizes` are the bits of InUse that matter.
  Proposals(const Layout& layout, std::span<const double> fractions, std::span<const InUse> sizes,
            int zones, Random& random)
      : layout_(layout),
        fractions_(fractions),
        sizes_(sizes),
        zone_slots_(layout.slots() / zones),
        random_(random) {}

  // It may have no edits.
  Change next();

 private:
  int any_replica();
  int in_zone_of(int slot);
  int other_replica(int slot);
  double load_of(int slot) const;

  Change exchange(int slot);
  Change reassign(int slot);
  Change change_use(int slot);

  const Layout& layout_;
  std::span<const double> fractions_;
  std::span<const InUse> sizes_;
  int zone_slots_;
  Random& random_;
};

}  // namespace tempod::inline solver
