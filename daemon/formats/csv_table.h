// Tables of text with named columns, as scripts and spreadsheets write them.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <string>
#include <vector>

namespace tempod::inline formats {

inline constexpr std::size_t kMaxCsvBytes = 4 << 20;
inline constexpr std::size_t kMaxCsvRows = 10'000;

struct CsvRow {
  int line = 0;
  std::map<std::string, std::string> cells;  // of the columns asked for that the header has

  double number(const std::string& column, double low, double high) const;
  std::int64_t whole_number(const std::string& column, std::int64_t low, std::int64_t high) const;
};

// The header is the first line that has the `required` columns, in any order and letter case,
// between commas, semicolons, tabs or bars. Other columns, lines above it, empty rows, repeats of
// it and lines that start with # are skipped. Refuses a table with no rows.
std::vector<CsvRow> read_csv_table(std::istream& input, const std::vector<std::string>& required,
                                   const std::vector<std::string>& optional = {});

}  // namespace tempod::inline formats
