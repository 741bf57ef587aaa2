// The cost model of one group, as a configuration gives it.
#pragma once

#include <array>
#include <memory>

#include "daemon/model/profile_choice.h"
#include "daemon/server/core/config.h"
#include "proto/rules/messages.h"
#include "proto/rules/size_class.h"

namespace tempod::inline server {

struct GroupCosts {
  ProfileChoice choice;
  std::vector<double> speeds;  // [ranks], or empty if all are equal
  std::array<Cluster, kSizeClasses> clusters;

  Cluster cluster(int size_class, double off_table) const {
    Cluster own = clusters[size_class];
    own.off_table = off_table;
    return own;
  }
};

// Refuses speeds that are not one for each rank.
std::shared_ptr<const GroupCosts> costs_for(const Hello& hello, const Config& config);

}  // namespace tempod::inline server
