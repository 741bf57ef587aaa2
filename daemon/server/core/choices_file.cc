#include "daemon/server/core/choices_file.h"

#include <filesystem>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"
#include "daemon/formats/output_file.h"
#include "proto/rules/messages.h"

namespace tempod::inline server {
namespace {

constexpr int kStateVersion = 1;
constexpr std::size_t kMaxStateBytes = 16 << 20;

using Written = nlohmann::ordered_json;

Policy policy_from(const Json& value) { return parse_policy(text_of(value, "a policy")); }
Mode mode_from(const Json& value) { return parse_mode(text_of(value, "a mode")); }
bool flag_from(const Json& value) {
  if (!value.is_boolean()) refuse("frozen must be true or false");
  return value.get<bool>();
}

std::map<int, Policy> layers_from(const Json& entries) {
  std::map<int, Policy> policies;
  for (const Json& entry : list_of(entries, "a group's layers", kMaxLayers)) {
    const Json& layer = required_member(entry, "layer", "each of layers");
    policies[static_cast<int>(whole_number_of(layer, "layer", 0, kMaxLayers - 1))] =
        policy_from(required_member(entry, "policy", "each of layers"));
  }
  return policies;
}

template <typename Value>
std::map<std::string, Value> by_name_from(const Json& groups, Value (*read)(const Json&)) {
  if (!groups.is_object()) refuse("choices must be objects, by group");
  std::map<std::string, Value> by_name;
  for (const auto& item : groups.items()) {
    check_name("a group's name", item.key());
    by_name[item.key()] = read(item.value());
  }
  return by_name;
}

template <typename Value>
PerGroup<Value> choices_from(const Json& state, const char* key, Value (*read)(const Json&)) {
  if (!state.contains(key)) return {};
  const Json& object = state[key];
  PerGroup<Value> choices{.by_name = by_name_from(required_member(object, "groups", key), read)};
  if (object.contains("all")) choices.all = read(object["all"]);
  return choices;
}

Written written(Policy policy) { return name_of(policy); }
Written written(Mode mode) { return name_of(mode); }
Written written(bool flag) { return flag; }

Written written(const std::map<int, Policy>& layers) {
  Written entries = Written::array();
  for (const auto& [layer, policy] : layers) {
    entries.push_back({{"layer", layer}, {"policy", written(policy)}});
  }
  return entries;
}

template <typename Value>
Written written(const std::map<std::string, Value>& by_name) {
  Written groups = Written::object();
  for (const auto& [name, value] : by_name) groups[name] = written(value);
  return groups;
}

template <typename Value>
Written written(const PerGroup<Value>& choices) {
  Written object{{"groups", written(choices.by_name)}};
  if (choices.all) object["all"] = written(*choices.all);
  return object;
}

}  // namespace

OperatorChoices read_choices(const std::string& path) {
  if (!std::filesystem::exists(path)) return {};
  std::ifstream input = open_input(path);
  try {
    const Json state = parse_json_object(read_until(input, EOF, kMaxStateBytes));
    const Json& version = required_member(state, "version", "the state");
    if (whole_number_of(version, "version", 1, 1 << 30) != kStateVersion) {
      refuse("a newer tempod wrote it");
    }
    return {choices_from(state, "policy", policy_from), choices_from(state, "mode", mode_from),
            choices_from(state, "frozen", flag_from),
            by_name_from(state.value("layers", Json::object()), layers_from)};
  } catch (const InputError& error) {
    refuse(path, ": ", error.what(), "; remove the file to forget tempoctl's choices");
  }
}

void write_choices(const std::string& path, const OperatorChoices& choices) {
  write_atomically(path, json_text({{"version", kStateVersion},
                                    {"policy", written(choices.policies)},
                                    {"mode", written(choices.modes)},
                                    {"frozen", written(choices.frozen)},
                                    {"layers", written(choices.layer_policies)}},
                                   2));
}

}  // namespace tempod::inline server
