#include "daemon/formats/shipped_profiles.h"

#include "daemon/formats/json_input.h"
#include "daemon/formats/profile_json.h"

namespace tempod::inline formats {

const std::vector<Profile>& shipped_profiles() {
  static const std::vector<Profile> profiles = [] {
    const std::initializer_list<std::string_view> files{
#include "shipped_profiles.inc"
    };
    std::vector<Profile> parsed;
    for (const std::string_view file : files) {
      parsed.push_back(profile_from_json(parse_json_object(file)));
    }
    return parsed;
  }();
  return profiles;
}

}  // namespace tempod::inline formats
