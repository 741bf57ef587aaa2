#include "daemon/formats/json_input.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "daemon/formats/input_file.h"

namespace tempod::inline formats {
namespace {

std::string describe(const Json& value) {
  if (value.is_string()) return "the text " + excerpt(value.get_ref<const std::string&>());
  if (value.is_array()) return "a list";
  return value.is_object() ? "an object" : value.dump();
}

}  // namespace

Json parse_json_object(std::string_view text) {
  std::vector<std::set<std::string>> keys;  // of each open object
  const auto check = [&keys](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kMaxJsonDepth) refuse("the JSON nests deeper than ", kMaxJsonDepth, " levels");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed).second) {
      refuse("the key ", excerpt(parsed.get<std::string>()), " is given twice; keep one");
    }
    return event != Json::parse_event_t::object_end;
  };
  try {
    // With a callback, the parser takes time with the square of the objects that it keeps.
    std::ignore = Json::parse(text, check);
    Json value = Json::parse(text);
    if (!value.is_object()) refuse("the JSON is ", describe(value), "; it must be an object");
    return value;
  } catch (const Json::exception& error) {
    refuse_json(error);
  }
}

void refuse_json(const Json::exception& error) {
  constexpr std::size_t kLongest = 200;
  constexpr std::string_view kFirstLine = "line 1, ";
  std::string cause = error.what();
  cause.erase(0, cause.find("] ") + 2);
  cause.resize(std::min({cause.size(), cause.find("; last read"), kLongest}));
  // The text may be one line of a longer file, whose number the caller gives.
  if (const auto at = cause.find(kFirstLine); at != std::string::npos) {
    cause.erase(at, kFirstLine.size());
  }
  refuse("not valid JSON in UTF-8: ", cause);
}

const Json& required_member(const Json& object, const char* key, std::string_view owner) {
  if (!object.contains(key)) refuse(owner, " has no \"", key, "\"; add it");
  return object[key];
}

const std::string& text_of(const Json& value, std::string_view name) {
  if (!value.is_string()) refuse(name, " is ", describe(value), "; it must be text");
  return value.get_ref<const std::string&>();
}

double number_of(const Json& value, std::string_view name) {
  if (!value.is_number()) refuse(name, " is ", describe(value), "; it must be a number");
  return value.get<double>();
}

std::int64_t whole_number_of(const Json& value, std::string_view name, std::int64_t low,
                             std::int64_t high) {
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (!(number >= low && number <= high) || number != std::floor(number)) {
    refuse(name, " is ", describe(value), "; it must be a whole number from ", low, " to ", high);
  }
  return static_cast<std::int64_t>(number);
}

const Json& list_of(const Json& value, std::string_view name, std::size_t longest) {
  if (!value.is_array()) refuse(name, " is ", describe(value), "; it must be a list");
  if (value.empty() || value.size() > longest) {
    refuse(name, " has ", value.size(), " entries; it must have 1 to ", longest);
  }
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): part of a document
}

}  // namespace tempod::inline formats
