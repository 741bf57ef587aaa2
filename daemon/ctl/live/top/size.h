#pragma once

namespace tempod::inline ctl {

struct Size {
  int columns = 80;
  int rows = 24;
};

}  // namespace tempod::inline ctl
