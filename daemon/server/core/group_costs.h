// The cost model of one group, as a configuration gives it.
#pragma once

#include <array>
#include <memory>

#include "daemon/model/cluster.h"
#include "daemon/server/core/config.h"
#include "proto/common/messages.h"
#include "proto/common/size_class.h"

namespace tempod {

struct GroupCosts {
  ProfileChoice choice;
  std::vector<double> speeds;
  std::array<Cluster, kSizeClasses> clusters;
};

// Refuses speeds that are not one for each rank.
std::shared_ptr<const GroupCosts> costs_for(const Hello& hello, const Config& config);

}  // namespace tempod
