// Typed values out of JSON. Each refusal names the value, what it is and what it must be.
#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tempod::inline formats {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 16;

// Refuses anything but one object, a key given twice, and nesting past kMaxJsonDepth.
Json parse_json_object(std::string_view text);

// The parser's complaint, without the raw bytes that it quotes.
[[noreturn]] void refuse_json(const Json::exception& error);

const Json& required_member(const Json& object, const char* key, std::string_view owner);

const std::string& text_of(const Json& value, std::string_view name);
double number_of(const Json& value, std::string_view name);
// 3.0 counts as whole, since many writers have no integer type.
std::int64_t whole_number_of(const Json& value, std::string_view name, std::int64_t low,
                             std::int64_t high);
// A list of 1 to `longest` entries.
const Json& list_of(const Json& value, std::string_view name, std::size_t longest);

template <typename Whole>
std::vector<Whole> whole_numbers_of(const Json& value, const std::string& name, std::size_t longest,
                                    Whole low, Whole high) {
  std::vector<Whole> numbers;
  for (const Json& entry : list_of(value, name, longest)) {
    const std::string place = name + "[" + std::to_string(numbers.size()) + "]";
    numbers.push_back(static_cast<Whole>(whole_number_of(entry, place, low, high)));
  }
  return numbers;
}

}  // namespace tempod::inline formats
