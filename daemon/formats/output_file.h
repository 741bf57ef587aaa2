// Writes the files that users name.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace tempod::inline formats {

// Refuses a path in no folder, or one whose replacement would destroy more than a plain file.
// Commands call it before their work. The path may be empty, for none.
void check_output(const std::string& path);

// Writes all of `content` to an open file, and waits for the disk. Throws "`failure`: reason".
void write_durably(int file, std::string_view content, const std::string& failure);

// Writes beside `path` and renames, so that a crash or a reader never meets half a file.
// A file that is replaced keeps its permissions.
void write_atomically(const std::string& path, std::string_view content);

// Removes what killed writers of `path` left beside it. Only its one writer may call this.
void remove_drafts(const std::string& path);

// Refuses an output that is the same file as `other`. Either may be empty, for none.
void refuse_overwriting(const std::string& output, const std::string& other);

// Ends in a newline. Names that users give need not be UTF-8: such bytes become U+FFFD.
std::string json_text(const nlohmann::ordered_json& value, int indent = -1);

}  // namespace tempod::inline formats
