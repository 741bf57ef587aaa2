#include "daemon/model/policy.h"

#include <catch2/catch.hpp>

namespace tempod {

TEST_CASE("an unknown policy is repeated only in part, and as plain text") {
  CHECK_THROWS_WITH(parse_policy("a\n\x1b\xff" + std::string(1000, 'b')),
                    Catch::Contains("policy \"a???" + std::string(36, 'b') + "\"; choose"));
}

}  // namespace tempod
