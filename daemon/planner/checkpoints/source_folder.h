// Which files of a model's folder make up its checkpoint.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tempod::inline planner {

inline constexpr const char* kConfigFile = "config.json";
// Ends the name of each file of a checkpoint that is still being written.
inline constexpr const char* kPartialSuffix = ".partial";

struct SourceFile {
  std::string name;  // within the folder
  std::int64_t bytes = 0;
  std::filesystem::file_time_type modified = {};
  bool is_shard = false;
};

struct SourceFolder {
  std::filesystem::path path;
  std::vector<SourceFile> files = {};      // by name
  std::vector<std::string> left_out = {};  // the weights in other formats, which keep the old order
};

// Refuses a link or an index that leads out of the folder, but for a Hugging Face cache's links to
// its blobs.
SourceFolder list_source_folder(const std::string& path);

// Both are canonical. A folder is within itself.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace tempod::inline planner
