// A Python pickle, as a graph of plain values. Nothing is imported or called: a call is kept as the
// name and the arguments that it would have had. Protocols 2 to 5, after CPython's pickletools.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

namespace tempod::inline formats {

struct PickleValue {
  enum Kind {
    kOther,       // None, a float, bytes, or an integer past 64 bits
    kInteger,     // `integer`; booleans too
    kText,        // `text`
    kSequence,    // `items`: a tuple, list or set
    kDict,        // `items`: key, value, key, value
    kName,        // `text`, without its module
    kCall,        // `items`: what is called, and its arguments; then the entries of a dict, if any
    kPersistent,  // `items`: the id of something that is stored beside the pickle
  };

  Kind kind = kOther;
  std::int64_t integer = 0;
  std::string_view text = {};
  std::vector<PickleValue*> items = {};  // they may form cycles

  // The value under a text key of a dict or an OrderedDict; null if there is none.
  const PickleValue* find(std::string_view key) const;
};

class Pickle {
 public:
  // `bytes` must outlive it. Time and memory are linear in their number.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace tempod::inline formats
