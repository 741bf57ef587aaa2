#include "daemon/formats/csv_table.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "daemon/formats/input_file.h"
#include "daemon/model/name_matching.h"

namespace tempod::inline formats {
namespace {

using Cells = std::vector<std::string>;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kMaxTitleLines = 100;

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  }
  return lines;
}

// Line by line, so that a stray quote cannot swallow the rows after it.
Cells cells_of(std::string_view line, char separator) {
  const auto add = [](void* cell, std::size_t size, void* cells) {
    static_cast<Cells*>(cells)->emplace_back(static_cast<const char*>(cell), size);
  };
  Cells cells;
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, separator);
  csv_parse(&parser, line.data(), line.size(), add, nullptr, &cells);
  csv_fini(&parser, add, nullptr, &cells);
  csv_free(&parser);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

struct Header {
  std::size_t line = 0;  // from 0
  char separator = ',';
  Cells cells = {};

  std::ptrdiff_t count(const std::string& name) const {
    return std::ranges::count(cells, folded(name), folded);
  }
  std::size_t position(const std::string& name) const {
    return std::ranges::find(cells, folded(name), folded) - cells.begin();
  }
};

Header find_header(const std::vector<std::string_view>& lines, const Cells& required) {
  std::optional<std::size_t> nearest;
  Cells lacking = required;
  for (std::size_t line = 0; line < std::min(lines.size(), kMaxTitleLines + 1); ++line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      Header header{line, separator, cells_of(lines[line], separator)};
      Cells missing = required;
      std::erase_if(missing, [&](const std::string& name) { return header.count(name) > 0; });
      if (missing.empty()) return header;
      if (missing.size() >= lacking.size()) continue;
      lacking = missing;
      nearest = line;
    }
  }
  const std::string wanted = fmt::to_string(fmt::join(required, ","));
  if (!nearest) refuse("it has no header; start it with the line ", wanted);
  refuse("line ", *nearest + 1, ": the header has no column ", lacking.front(), "; it needs ",
         wanted);
}

}  // namespace

double CsvRow::number(const std::string& column, double low, double high) const {
  std::string_view text = cells.at(column);
  const std::string place = fmt::format("line {}: {} is {}", line, column, excerpt(text));
  if (text.find(',') != std::string_view::npos) {
    refuse(place, ", and a comma may mark decimals or thousands; write numbers as in 1234.5");
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = NAN;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  if (end != text.data() + text.size() || !(value >= low && value <= high)) {
    refuse(place, fmt::format("; it must be a plain number from {} to {}", low, high));
  }
  return value;
}

std::int64_t CsvRow::whole_number(const std::string& column, std::int64_t low,
                                  std::int64_t high) const {
  const double value = number(column, low, high);
  // "2.000" is 2 to some and 2000 to others.
  if (value != std::floor(value) || cells.at(column).ends_with(".000")) {
    refuse("line ", line, ": ", column, " is ", excerpt(cells.at(column)),
           "; it must be a whole number, with no mark between thousands");
  }
  return static_cast<std::int64_t>(value);
}

std::vector<CsvRow> read_csv_table(std::istream& input, const Cells& required,
                                   const Cells& optional) {
  const std::string text = read_until(input, EOF, kMaxCsvBytes);
  if (text.empty()) refuse("it is empty");
  if (text.find('\0') != std::string::npos) {
    refuse("it holds zero bytes, as UTF-16 and workbooks do; save it as CSV in UTF-8");
  }
  const std::vector<std::string_view> lines = lines_of(text);
  const Header header = find_header(lines, required);
  std::map<std::string, std::size_t> columns;
  for (const Cells* names : {&required, &optional}) {
    for (const std::string& name : *names) {
      if (header.count(name) > 1) refuse("the header has the column ", name, " twice; keep one");
      if (header.count(name) == 1) columns[name] = header.position(name);
    }
  }

  std::vector<CsvRow> rows;
  for (std::size_t line = header.line + 1; line < lines.size(); ++line) {
    Cells cells = cells_of(lines[line], header.separator);
    if (cells.empty() || lines[line].starts_with('#') || cells == header.cells) continue;
    if (cells.size() > header.cells.size()) {
      refuse("line ", line + 1, " has ", cells.size(), " cells, and the header ",
             header.cells.size(), "; name every column, and write numbers as in 1234.5");
    }
    if (rows.size() == kMaxCsvRows) refuse("it has more rows than the limit of ", kMaxCsvRows);
    cells.resize(header.cells.size());
    CsvRow& row = rows.emplace_back(CsvRow{static_cast<int>(line + 1), {}});
    for (const auto& [name, position] : columns) row.cells[name] = cells[position];
  }
  if (rows.empty()) refuse("it has a header, but no rows");
  return rows;
}

}  // namespace tempod::inline formats
