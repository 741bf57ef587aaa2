#pragma once

namespace tempod {

struct Size {
  int columns = 80;
  int rows = 24;
};

}  // namespace tempod
