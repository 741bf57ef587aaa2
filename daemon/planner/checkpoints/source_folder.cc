#include "daemon/planner/checkpoints/source_folder.h"

#include <algorithm>

#include "daemon/formats/input_file.h"
#include "daemon/formats/safetensors.h"
#include "daemon/planner/checkpoints/name_pattern.h"

namespace tempod::inline planner {
namespace {

namespace fs = std::filesystem;

// At the top of the folder. An engine that preferred one of these would serve the old order.
constexpr const char* kOtherFormats =
    "@(original|metal|onnx|consolidated*|params.json|"
    "*.@(bin|pt|pth|gguf|onnx|h5|msgpack)?(.index.json))";

// A cache has MODEL/snapshots/REVISION/ link to MODEL/blobs/, or on to blobs/ beside MODEL.
bool is_blob_of(const fs::path& target, const fs::path& folder) {
  for (fs::path above = folder.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    if (above.filename() != "snapshots") continue;
    const fs::path model = above.parent_path();
    return is_within(target, model / "blobs") || is_within(target, model.parent_path() / "blobs");
  }
  return false;
}

SourceFile file_at(const fs::path& path, const fs::path& folder) {
  const std::string name = path.lexically_relative(folder);
  if (!fs::is_regular_file(path)) {
    refuse(path.string(), " is neither a file nor a link to one; replace or remove it");
  }
  if (const fs::path target = fs::canonical(path);
      !is_within(target, folder) && !is_blob_of(target, folder)) {
    refuse(path.string(), " is a link that leads out of the folder; replace it with its file");
  }
  if (path.filename() == "adapter_config.json") {
    refuse(path.string(), " is an adapter's, which would not fit the new order; merge it first");
  }
  if (name.ends_with(kPartialSuffix)) refuse(path.string(), " is unfinished; finish or remove it");
  return {.name = name,
          .bytes = static_cast<std::int64_t>(fs::file_size(path)),
          .modified = fs::last_write_time(path),
          // Engines load some files that no index names, such as scales and draft layers.
          .is_shard = path.parent_path() == folder && fits_pattern(name, "[!.]*.safetensors")};
}

void mark_indexed_shards(SourceFolder& folder, const std::string& index) {
  for (const std::string& name : read_safetensors_index(folder.path / index)) {
    const auto file = std::ranges::find(folder.files, name, &SourceFile::name);
    if (file == folder.files.end()) {
      refuse(index, " names ", excerpt(name), ", which is no file of this checkpoint; ",
             "download the model again");
    }
    file->is_shard = true;
  }
}

}  // namespace

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

SourceFolder list_source_folder(const std::string& path) {
  if (!fs::is_directory(path)) refuse(path, " is no folder; give the one with the model's files");
  SourceFolder folder{.path = fs::canonical(path)};
  for (fs::recursive_directory_iterator entry(folder.path); entry != end(entry); ++entry) {
    const std::string name = entry->path().filename();
    if (entry.depth() == 0 && fits_pattern(name, kOtherFormats)) {
      folder.left_out.push_back(name);
      entry.disable_recursion_pending();
    } else if (!fs::is_directory(entry->symlink_status())) {
      folder.files.push_back(file_at(entry->path(), folder.path));
    } else if (name.starts_with('.')) {  // Git's or a downloader's own
      entry.disable_recursion_pending();
    }
  }
  std::ranges::sort(folder.files, {}, &SourceFile::name);
  std::ranges::sort(folder.left_out);
  for (const SourceFile& file : folder.files) {
    if (fits_pattern(file.name, "+([!/]).safetensors.index.json")) {
      mark_indexed_shards(folder, file.name);
    }
  }
  if (std::ranges::none_of(folder.files, &SourceFile::is_shard)) {
    refuse(path, " has no Hugging Face .safetensors file; download or convert the weights");
  }
  return folder;
}

}  // namespace tempod::inline planner
