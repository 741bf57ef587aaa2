#include "daemon/planner/checkpoints/expert_settings.h"

#include <charconv>
#include <map>
#include <set>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"
#include "daemon/formats/model_config.h"
#include "daemon/planner/checkpoints/name_pattern.h"

namespace tempod::inline planner {
namespace {

constexpr const char* kFix = "; only settings that treat a layer's experts alike survive an order";

// The experts that one list or object names, by all else that it says of them.
class NamedExperts {
 public:
  // `name` is a module's, a glob or a regular expression.
  void add(const std::string& name, const Json& setting) {
    constexpr std::string_view kWord = "experts";
    const std::size_t word = name.find(kWord);
    if (word == name.npos) return;
    std::size_t at = word + kWord.size();
    for (const char separator : {'\\', '.'}) at += name[at] == separator ? 1 : 0;
    int expert = 0;
    const char* end = std::from_chars(&name[at], name.data() + name.size(), expert).ptr;
    if (end != &name[at]) {
      Named& named = named_[name.substr(0, at) + "*" + end + setting.dump()];
      named.example = name;
      named.experts.insert(expert);
    } else if (picks_by_number(name.substr(at))) {
      refuse("the pattern ", name, " may tell experts apart", kFix);
    }
  }

  void require_all(int experts) const {
    for (const auto& [_, named] : named_) {
      if (std::ssize(named.experts) != experts || *named.experts.begin() != 0 ||
          *named.experts.rbegin() != experts - 1) {
        refuse("it singles out ", named.example, kFix);
      }
    }
  }

 private:
  struct Named {
    std::string example;
    std::set<int> experts;
  };

  // Digits count unless they stand for any number, or are part of a word such as w1 or scale_2.
  static bool picks_by_number(std::string pattern) {
    for (const std::string_view any : {"[0-9]+", "[0-9]*", "\\d+", "\\d*"}) {
      for (std::size_t at = 0; (at = pattern.find(any)) != pattern.npos;) {
        pattern.erase(at, any.size());
      }
    }
    const std::string before_words = pattern.substr(0, pattern.find_first_of("_wgu"));
    return before_words.find_first_of("0123456789") != pattern.npos ||
           pattern.find("\\d") != pattern.npos;
  }

  std::map<std::string, Named> named_;
};

void check_settings(const Json& settings, int experts) {
  NamedExperts named;
  for (const auto& entry : settings.items()) {
    const Json& value = entry.value();
    if (entry.key() == "_name_or_path") continue;
    if (settings.is_object()) named.add(entry.key(), value);
    if (value.is_string()) named.add(value.get_ref<const std::string&>(), {});
    if (value.is_structured()) check_settings(value, experts);
  }
  named.require_all(experts);
}

}  // namespace

void refuse_settings_by_expert(const SourceFolder& folder, int experts) {
  for (const SourceFile& file : folder.files) {
    if (!fits_pattern(file.name, "@(config|*([!/])quant*([!/])).json")) continue;
    const Json settings = read_python_json(folder.path / file.name);
    naming(file.name, [&] { check_settings(settings, experts); });
  }
}

}  // namespace tempod::inline planner
