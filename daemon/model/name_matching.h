// Names of GPUs, kernels and data types are spelt many ways, and compared by their words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tempod::inline model {

// Split at ASCII spaces and punctuation, in lower case: "A100-SXM4" gives "a100" and "sxm4".
inline std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  for (const char byte : name) {
    if (byte >= 'A' && byte <= 'Z') {
      words.back() += static_cast<char>(byte - 'A' + 'a');
    } else if ((byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || (byte & 0x80) != 0) {
      words.back() += byte;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// The words run together, so that "DeepGEMM" equals "deep_gemm".
inline std::string folded(std::string_view name) {
  std::string text;
  for (const std::string& word : words_of(name)) text += word;
  return text;
}

}  // namespace tempod::inline model
