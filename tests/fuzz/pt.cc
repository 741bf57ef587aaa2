// A .pt of logical_count: a whole zip, or its pickle and its storage, zipped here with true CRCs.
#include "tests/fuzz/routing.h"
#include "tests/support/pt_bytes.h"

namespace tempod::fuzz {

std::vector<std::string> seeds() {
  const std::string storage(48, '\1');
  std::vector<std::string> all{pt_bytes<std::int64_t>({{2, 2}, {2, 1}}, {1, 2, 3, 4})};
  for (const char* type : {"Long", "Int", "Short", "Char", "Byte", "Float", "Double"}) {
    const std::string name = std::string(type) + "Storage";
    all.push_back(pickle_bytes({{2, 1, 3}, {3, 3, 1}, 0, name}) + kSeparator + storage);
  }
  all.push_back(pickle_bytes({{2, 2}, {1, 3}, 1}) + kSeparator + storage + kSeparator + "little");
  return all;
}

void check(std::string_view input) {
  const std::vector<std::string> parts = parts_of(input);
  std::string file(input);
  if (parts.size() > 1) {
    std::vector<ZipEntry> members{{"a/data.pkl", parts[0]}, {"a/data/0", parts[1]}};
    if (parts.size() > 2) members.push_back({"a/byteorder", parts[2]});
    file = zip_bytes(members);
  }
  check_logical_count(read_logical_count_pt(as_file(file)));
}

}  // namespace tempod::fuzz
