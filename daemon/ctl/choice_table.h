#pragma once

#include <google/protobuf/map.h>

#include <map>
#include <string>

#include "daemon/cli/text_table.h"

namespace tempod {

// What the operator has chosen for each group, in order of name.
inline std::string choice_table(const std::string& heading,
                                const google::protobuf::Map<std::string, std::string>& groups,
                                const std::string& otherwise) {
  std::vector<std::vector<std::string>> rows{{"GROUP", heading}};
  for (const auto& [group, choice] :
       std::map<std::string, std::string>(groups.begin(), groups.end())) {
    rows.push_back({group, choice});
  }
  rows.push_back({"(any other)", otherwise});
  return text_table(rows, 2);
}

}  // namespace tempod
