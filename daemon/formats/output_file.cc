#include "daemon/formats/output_file.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <cstdio>
#include <filesystem>

#include "proto/base/error.h"
#include "proto/base/fd.h"

namespace tempod::inline formats {

namespace fs = std::filesystem;

constexpr const char* kDraftSuffix = ".tmp";  // the writer's pid follows

void check_output(const std::string& path) {
  if (path.empty()) return;
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    refuse("cannot write ", path, ": it is not a plain file; name one");
  }
  if (!fs::is_directory(fs::absolute(path).parent_path())) {
    refuse("cannot write ", path, ": there is no such folder");
  }
  if (std::error_code missing; fs::equivalent(path, "/dev/stdout", missing)) {
    refuse("cannot write ", path, ": standard output goes there too; name another file");
  }
}

void write_durably(int file, std::string_view content, const std::string& failure) {
  while (!content.empty()) {
    content.remove_prefix(checked(::write(file, content.data(), content.size()), failure));
  }
  checked(::fsync(file), failure);
}

void write_atomically(const std::string& path, std::string_view content) {
  check_output(path);
  const std::string failure = "cannot write " + path;
  const std::string target = fs::weakly_canonical(path);  // a symbolic link stays one
  const std::string draft = target + kDraftSuffix + std::to_string(::getpid());
  ::unlink(draft.c_str());  // left by a killed writer; pids repeat in a container
  const Fd file(
      checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), failure));
  try {
    if (fs::exists(target)) fs::permissions(draft, fs::status(target).permissions());
    write_durably(file.get(), content, failure);
    checked(std::rename(draft.c_str(), target.c_str()), failure);
  } catch (const std::system_error&) {
    ::unlink(draft.c_str());
    throw;
  }
}

void remove_drafts(const std::string& path) {
  std::error_code ignored;  // a draft that stays does no harm
  const fs::path target = fs::weakly_canonical(fs::absolute(path), ignored);
  const std::string prefix = target.filename().string() + kDraftSuffix;
  for (const auto& file : fs::directory_iterator(target.parent_path(), ignored)) {
    const std::string name = file.path().filename();
    if (name.size() > prefix.size() && name.starts_with(prefix) &&
        name.find_first_not_of("0123456789", prefix.size()) == std::string::npos) {
      fs::remove(file, ignored);
    }
  }
}

void refuse_overwriting(const std::string& output, const std::string& other) {
  if (output.empty() || other.empty() || (fs::exists(other) && !fs::is_regular_file(other))) return;
  if (fs::weakly_canonical(fs::absolute(output)) == fs::weakly_canonical(fs::absolute(other))) {
    refuse("writing ", output, " would destroy ", other, "; give it another name");
  }
}

std::string json_text(const nlohmann::ordered_json& value, int indent) {
  return value.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace tempod::inline formats
