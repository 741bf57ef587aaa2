#include "daemon/server/core/choices.h"

#include <filesystem>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"
#include "daemon/formats/output_file.h"
#include "proto/common/messages.h"

namespace tempod {
namespace {

constexpr int kStateVersion = 1;
constexpr std::size_t kMaxStateBytes = 16 << 20;

template <typename Value>
Choices<Value> choices_from(const Json& state, const char* key, Value (*parse)(std::string_view)) {
  const Json& object = required_member(state, key, "the state");
  const Json& groups = required_member(object, "groups", key);
  Choices<Value> choices;
  if (object.contains("all")) choices.all = parse(text_of(object["all"], key));
  for (const auto& item : groups.items()) {
    check_name("a group's name", item.key());
    choices.by_name[item.key()] = parse(text_of(item.value(), key));
  }
  return choices;
}

template <typename Value>
nlohmann::ordered_json to_json(const Choices<Value>& choices) {
  nlohmann::ordered_json object{{"groups", nlohmann::ordered_json::object()}};
  if (choices.all) object["all"] = name_of(*choices.all);
  for (const auto& [name, value] : choices.by_name) object["groups"][name] = name_of(value);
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
    return {choices_from(state, "policy", parse_policy), choices_from(state, "mode", parse_mode)};
  } catch (const InputError& error) {
    refuse(path, ": ", error.what(), "; remove the file to forget tempoctl's choices");
  }
}

void write_choices(const std::string& path, const OperatorChoices& choices) {
  write_atomically(path, json_text({{"version", kStateVersion},
                                    {"policy", to_json(choices.policies)},
                                    {"mode", to_json(choices.modes)}},
                                   2));
}

}  // namespace tempod
