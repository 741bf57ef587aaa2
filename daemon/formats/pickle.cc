#include "daemon/formats/pickle.h"

#include <map>

#include "daemon/formats/input_file.h"

namespace tempod::inline formats {
namespace {

using Items = std::vector<PickleValue*>;
using enum PickleValue::Kind;

[[noreturn]] void refuse_damage(std::string_view what) {
  refuse("its pickle ", what, "; save it again with torch.save");
}

class Unpickler {
 public:
  Unpickler(std::string_view bytes, std::deque<PickleValue>& values)
      : rest_(bytes), values_(values) {}

  PickleValue* run() {
    for (char code = take(1)[0]; code != '.'; code = take(1)[0]) obey(code);
    return top();
  }

 private:
  // clang-format off
  void obey(char code) {
    switch (code) {
      case '\x80': take(1); return;                                          // PROTO
      case '\x95': take(8); return;                                          // FRAME
      case 'N': return push({});                                             // NONE
      case 'G': take(8); return push({});                                    // BINFLOAT
      case 'C': take(number(1)); return push({});                            // SHORT_BINBYTES
      case 'B': take(number(4)); return push({});                            // BINBYTES
      case '\x88': return push({kInteger, 1});                               // NEWTRUE
      case '\x89': return push({kInteger, 0});                               // NEWFALSE
      case 'K': return push({kInteger, number(1)});                          // BININT1
      case 'M': return push({kInteger, number(2)});                          // BININT2
      case 'J': return push_signed(4);                                       // BININT
      case '\x8a': return push_signed(number(1));                            // LONG1
      case '\x8c': return push({kText, 0, take(number(1))});                 // SHORT_BINUNICODE
      case 'X': return push({kText, 0, take(number(4))});                    // BINUNICODE
      case '(': return marks_.push_back(stack_.size());                      // MARK
      case ')': case ']': case '\x8f': return push({kSequence});             // EMPTY_TUPLE, _LIST, _SET
      case '}': return push({kDict});                                        // EMPTY_DICT
      case '\x85': return wrap(kSequence, pop(1));                           // TUPLE1
      case '\x86': return wrap(kSequence, pop(2));                           // TUPLE2
      case '\x87': return wrap(kSequence, pop(3));                           // TUPLE3
      case 't': case '\x91': return wrap(kSequence, pop_to_mark());          // TUPLE, FROZENSET
      case 'a': return extend(pop(1));                                       // APPEND
      case 's': return extend(pop(2));                                       // SETITEM
      case 'e': case 'u': case '\x90': return extend(pop_to_mark());         // APPENDS, SETITEMS, ADDITEMS
      case 'c': line(); return push({kName, 0, line()});                     // GLOBAL
      case '\x93': return push({kName, 0, pop(2)[1]->text});                 // STACK_GLOBAL
      case 'R': case '\x81': return wrap(kCall, pop(2));                     // REDUCE, NEWOBJ
      case 'b': pop(1); return;                                              // BUILD
      case 'Q': return wrap(kPersistent, pop(1));                            // BINPERSID
      case 'q': return remember(number(1));                                  // BINPUT
      case 'r': return remember(number(4));                                  // LONG_BINPUT
      case '\x94': return remember(std::ssize(memo_));                       // MEMOIZE
      case 'h': return recall(number(1));                                    // BINGET
      case 'j': return recall(number(4));                                    // LONG_BINGET
      default: refuse_damage("has the opcode " + excerpt({&code, 1}) + ", which no dump needs");
    }
  }
  // clang-format on

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) refuse_damage("is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  // Little-endian, of up to 8 bytes; the bits above them are those of `fill`.
  static std::int64_t decode(std::string_view bytes, std::uint64_t fill) {
    for (std::size_t at = bytes.size(); at-- > 0;) {
      fill = fill << 8 | static_cast<unsigned char>(bytes[at]);
    }
    return static_cast<std::int64_t>(fill);
  }

  std::int64_t number(int bytes) { return decode(take(bytes), 0); }

  void push_signed(std::size_t count) {
    const std::string_view bytes = take(count);
    if (count > sizeof(std::int64_t)) return push({});
    const bool negative = count > 0 && (bytes.back() & 0x80) != 0;
    push({kInteger, decode(bytes, negative ? UINT64_MAX : 0)});
  }

  void push(PickleValue value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void wrap(PickleValue::Kind kind, Items items) { push({kind, 0, {}, std::move(items)}); }
  void extend(const Items& items) {
    Items& target = top()->items;
    target.insert(target.end(), items.begin(), items.end());
  }

  PickleValue* top() const {
    if (stack_.empty()) refuse_damage("is damaged");
    return stack_.back();
  }

  Items pop(std::size_t count) {
    if (count > stack_.size()) refuse_damage("is damaged");
    Items items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) refuse_damage("is damaged");
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void remember(std::int64_t index) { memo_[index] = top(); }
  void recall(std::int64_t index) {
    if (!memo_.contains(index)) refuse_damage("is damaged");
    stack_.push_back(memo_[index]);
  }

  std::string_view rest_;
  std::deque<PickleValue>& values_;
  Items stack_;
  std::vector<std::size_t> marks_;
  std::map<std::int64_t, PickleValue*> memo_;
};

}  // namespace

const PickleValue* PickleValue::find(std::string_view key) const {
  if (kind != kDict && kind != kCall) return nullptr;
  const PickleValue* found = nullptr;  // the last one wins, as in Python
  for (std::size_t at = 0; at + 1 < items.size(); at += 2) {
    if (items[at]->kind == kText && items[at]->text == key) found = items[at + 1];
  }
  return found;
}

Pickle::Pickle(std::string_view bytes) : root_(Unpickler(bytes, values_).run()) {}

}  // namespace tempod::inline formats
