#include "daemon/formats/logical_count.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/formats/input_file.h"
#include "daemon/formats/json_input.h"
#include "proto/rules/limits.h"

namespace tempod::inline formats {
namespace {

constexpr const char* kShapes = "[layers][experts] or [steps][layers][experts]";

// Adds up the nested lists of logical_count as their parts arrive.
class Totals {
 public:
  bool is_open() const { return depth_ > 0; }

  void open() {
    if (depth_ == (dimensions_ == 0 ? 3 : dimensions_)) refuse_entry("a list");
    index_[depth_++] = 0;
  }

  void add(double count) {
    if (dimensions_ == 0 && depth_ > 1) dimensions_ = depth_;
    if (depth_ == 0 || depth_ != dimensions_) refuse_entry("a number");
    if (!(count >= 0 && count <= kMaxLogicalCount)) {
      refuse(place(), " is ", count, "; a count must be from 0 to ", kMaxLogicalCount);
    }
    const std::int64_t layer = index_[depth_ - 2];
    const std::int64_t expert = index_[depth_ - 1]++;
    if (layer >= kMaxLayers) refuse("logical_count has over ", kMaxLayers, " layers, the limit");
    if (expert >= kMaxExperts)
      refuse("logical_count has over ", kMaxExperts, " experts, the limit");
    if (layer == std::ssize(rows_)) rows_.emplace_back();
    if (expert == std::ssize(rows_[layer])) rows_[layer].push_back(0);
    rows_[layer][expert] += count;
    step_has_tokens_ |= count > 0;
  }

  void close() {
    const std::int64_t length = index_[--depth_];
    if (length == 0) refuse_entry("an empty list");
    if (length_[depth_] == 0) length_[depth_] = length;
    if (length != length_[depth_]) {
      refuse(place(), " has ", length, " entries where those before it have ", length_[depth_]);
    }
    if (depth_ == dimensions_ - 2) steps_ += std::exchange(step_has_tokens_, false);
    if (depth_ > 0) ++index_[depth_ - 1];
  }

  [[noreturn]] void refuse_entry(std::string_view what) const {
    refuse(place(), " is ", what, "; logical_count must be numbers, as ", kShapes);
  }

  LogicalCount finish() && { return {std::move(rows_), steps_}; }

 private:
  std::string place() const {
    std::string name = "logical_count";
    for (int level = 0; level < depth_; ++level) name += fmt::format("[{}]", index_[level]);
    return name;
  }

  int depth_ = 0;
  int dimensions_ = 0;                     // 0 until the first number shows them
  std::array<std::int64_t, 3> index_{};    // of the next entry, in each open list
  std::array<std::int64_t, 3> length_{};   // that each level's first list had
  std::vector<std::vector<double>> rows_;  // [layers][experts]
  std::int64_t steps_ = 0;
  bool step_has_tokens_ = false;
};

// Hands the value of the top-level key logical_count to Totals, and passes over all else.
class Reader final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return other("null"); }
  bool boolean(bool value) override { return other(value ? "true" : "false"); }
  bool string(string_t& text) override { return other("the text " + excerpt(text)); }
  bool binary(binary_t& /*bytes*/) override { return other("binary"); }
  bool number_integer(number_integer_t value) override { return number(value); }
  bool number_unsigned(number_unsigned_t value) override { return number(value); }
  bool number_float(double value, const string_t& /*text*/) override { return number(value); }

  bool start_object(std::size_t /*size*/) override { return other("an object") && descend(); }
  bool end_object() override { return ascend(); }

  bool start_array(std::size_t /*size*/) override {
    if (inside_) totals_.open();
    return descend();
  }

  bool end_array() override {
    if (inside_) totals_.close();
    inside_ = totals_.is_open();
    return ascend();
  }

  bool key(string_t& name) override {
    if (!found_ && depth_ <= 2 &&
        (name == "choices" || name == "meta_info" || name == "routed_experts")) {
      throw IsServerResponse();
    }
    if (depth_ != 1) return true;
    inside_ = name == "logical_count";
    if (inside_ && std::exchange(found_, true)) refuse("logical_count is given twice; keep one");
    if (name == "model_type") other_kind_ = "a model's config.json (for --model)";
    if (name == "physical_to_logical_map" || name == "layer_list") other_kind_ = "a placement";
    return true;
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    refuse_json(error);
  }

  LogicalCount finish() && {
    if (found_) return std::move(totals_).finish();
    if (other_kind_ != nullptr) {
      refuse("this is ", other_kind_, ", with no routing data; give a recorder dump or a .npy");
    }
    refuse(R"(it has no key "logical_count"; write {"logical_count": ...} with )", kShapes);
  }

 private:
  bool other(std::string_view what) const {
    if (inside_) totals_.refuse_entry(what);
    return true;
  }

  bool number(double value) {
    if (inside_) totals_.add(value);
    return true;
  }

  bool descend() {
    if (++depth_ > kMaxJsonDepth) refuse("the JSON nests deeper than ", kMaxJsonDepth, " levels");
    return true;
  }

  bool ascend() {
    --depth_;
    return true;
  }

  Totals totals_;
  int depth_ = 0;
  bool inside_ = false;
  bool found_ = false;
  const char* other_kind_ = nullptr;
};

}  // namespace

LogicalCount::LogicalCount(std::vector<std::vector<double>> rows, std::int64_t busy_steps)
    : steps(busy_steps) {
  if (steps == 0) refuse("logical_count holds only zeros; record again while serving requests");
  for (std::vector<double>& row : rows) {
    dense.push_back(std::ranges::max(row) == 0);
    if (!dense.back()) totals.push_back(std::move(row));
  }
}

LogicalCount read_logical_count(std::istream& json) {
  Reader reader;
  Json::sax_parse(json, &reader);
  return std::move(reader).finish();
}

}  // namespace tempod::inline formats
