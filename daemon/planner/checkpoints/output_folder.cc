#include "daemon/planner/checkpoints/output_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "daemon/formats/input_file.h"
#include "daemon/planner/checkpoints/piece_copier.h"

namespace tempod::inline planner {
namespace {

namespace fs = std::filesystem;

// A kill may have cut the record short too.
bool begins_record(const fs::path& path, const std::string& record) {
  if (!fs::is_regular_file(path) || fs::file_size(path) > record.size()) return false;
  std::ifstream input = open_input(path);
  return record.starts_with(read_until(input, EOF, record.size()));
}

struct stat status_of(const fs::path& path) {
  struct stat status = {};
  checked(::stat(path.c_str(), &status), "cannot read " + path.string());
  return status;
}

// The permissions that would let more users read a copy in `group` than can read all `sources`.
mode_t denied_by(const std::set<fs::path>& sources, gid_t group) {
  mode_t denied = 0;
  for (const fs::path& source : sources) {
    const struct stat status = status_of(source);
    denied |= ~status.st_mode & 0055;
    if (status.st_gid != group) denied |= (~status.st_mode & 0005) << 3;
  }
  return denied | ((denied & 0044) >> 1);  // who may not read may not write
}

// Makes a file or a folder that is no more readable than `sources`, or narrows the one there.
void make_as_private(const fs::path& path, mode_t mode, const std::set<fs::path>& sources) {
  const std::string failure = "cannot write " + path.string();
  if (!fs::exists(path)) {
    const struct stat parent = status_of(path.parent_path());
    const gid_t group = (parent.st_mode & S_ISGID) != 0 ? parent.st_gid : ::getegid();
    const mode_t allowed = mode & 0777 & ~denied_by(sources, group);
    if (S_ISDIR(mode)) {
      checked(::mkdir(path.c_str(), allowed), failure);
    } else {
      const Fd file(checked(
          ::open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, allowed), failure));
    }
  }
  const struct stat status = status_of(path);
  if (const mode_t excess = status.st_mode & denied_by(sources, status.st_gid); excess != 0) {
    checked(::chmod(path.c_str(), status.st_mode & 07777 & ~excess),
            "cannot make " + path.string() + " as private as its source");
  }
}

// A shard may take experts from others. The order's record goes by config.json.
std::set<fs::path> sources_of(const PlannedFile& file, const SourceFolder& source) {
  const fs::path own = source.path / file.name;
  std::set<int> others;
  for (const FilePiece& piece : file.pieces) {
    if (!piece.content) others.insert(piece.source);
  }
  std::set<fs::path> sources{fs::exists(own) ? own : source.path / kConfigFile};
  for (const int other : others) sources.insert(source.path / source.files[other].name);
  return sources;
}

}  // namespace

OutputFolder::OutputFolder(const ReorderPlan& plan, const std::string& path)
    : plan_(plan), path_(fs::weakly_canonical(fs::absolute(path))) {
  if (!path_.has_filename()) path_ = path_.parent_path();
  if (is_within(path_, plan.source.path) || is_within(plan.source.path, path_)) {
    refuse(path, " and the model's folder overlap; give another --output");
  }
  if (!fs::is_directory(path_.parent_path())) {
    refuse("cannot make ", path, ": there is no folder ", path_.parent_path().string());
  }
  if (!fs::exists(path_)) {
    require_space(path_.parent_path());
    make_as_private(path_, S_IFDIR | 0777, {plan.source.path});
  }
  lock();
  if (!fs::is_empty(path_)) resume();
  require_space(path_);
}

std::string OutputFolder::partial_path(const PlannedFile& file) const {
  return path_ / (file.name + kPartialSuffix);
}

void OutputFolder::lock() {
  lock_ = Fd(checked(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                     "cannot write to " + path_.string()));
  // Some network file systems have no locks. Verification still holds there.
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    refuse("another run is writing ", path_.string(), "; wait for it");
  }
}

void OutputFolder::resume() {
  constexpr const char* kFix = "; give a new or empty folder";
  if (fs::exists(path_ / kConfigFile)) refuse(path_.string(), " already holds a model", kFix);
  std::set<fs::path> ours;
  for (const PlannedFile& file : plan_.files) ours.insert({path_ / file.name, partial_path(file)});
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_)) {
    const fs::file_status status = entry.symlink_status();
    if (fs::is_directory(status)) continue;
    if (!ours.contains(entry) || !fs::is_regular_file(status) || entry.hard_link_count() > 1) {
      refuse(entry.path().string(), " is not from an unfinished run of this command", kFix);
    }
  }
  const PlannedFile& record = plan_.files.front();
  const std::string& text = *record.pieces.front().content;
  if (!begins_record(partial_path(record), text) && !begins_record(path_ / record.name, text)) {
    refuse(path_.string(), " is not empty, and holds no unfinished run with this order", kFix);
  }
  for (const PlannedFile& file : plan_.files) {
    const std::string partial = partial_path(file);
    if (fs::exists(path_ / file.name)) fs::rename(path_ / file.name, partial);
    if (!fs::exists(partial)) continue;
    const auto written = std::min<std::int64_t>(fs::file_size(partial), file.bytes);
    fs::resize_file(partial, written);  // gives back the space that was reserved past its end
    resumed_bytes_ += written;
  }
}

void OutputFolder::require_space(const fs::path& disk) const {
  const double needed = plan_.bytes() - resumed_bytes_;
  if (const double free = fs::space(disk).available; free < needed) {
    refuse(fmt::format("{} needs {:.2f} GB, and its disk has {:.2f} GB free", path_.string(),
                       needed / 1e9, free / 1e9),
           "; make room, or give another --output");
  }
}

void OutputFolder::write(const Advance& advance) {
  make_as_private(path_, S_IFDIR | 0777, {plan_.source.path});
  for (const PlannedFile& file : plan_.files) {
    fs::path folder;
    for (const fs::path& part : fs::path(file.name).parent_path()) {
      folder /= part;
      make_as_private(path_ / folder, S_IFDIR | 0777, {plan_.source.path / folder});
    }
    make_as_private(partial_path(file), S_IFREG | 0666, sources_of(file, plan_.source));
    PieceCopier(plan_.source, file, partial_path(file), advance).write();
  }
}

void OutputFolder::verify(const Advance& advance) {
  for (const PlannedFile& file : plan_.files) {
    const std::string partial = partial_path(file);
    if (PieceCopier(plan_.source, file, partial, advance).verify()) continue;
    fs::resize_file(partial, 0);
    if (resumed_bytes_ > 0) {  // a power cut may have spoilt what an earlier run wrote
      PieceCopier again(plan_.source, file, partial, [](std::int64_t) {});
      again.write();
      if (again.verify()) continue;
    }
    refuse(partial, " differed from its source when read back; check the disk, and run this again");
  }
  for (const SourceFile& file : plan_.source.files) {
    if (fs::last_write_time(plan_.source.path / file.name) != file.modified) {
      refuse(file.name, " changed meanwhile; run this again once nothing writes to it");
    }
  }
}

void OutputFolder::finish() {
  const std::string failure = "cannot write to " + path_.string();
  for (const PlannedFile& file : plan_.files) {
    if (file.name == kConfigFile) checked(::fsync(lock_.get()), failure);
    fs::rename(partial_path(file), path_ / file.name);
  }
  checked(::fsync(lock_.get()), failure);
}

}  // namespace tempod::inline planner
