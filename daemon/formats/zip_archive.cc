#include "daemon/formats/zip_archive.h"

#include <zip.h>

#include <filesystem>

#include "daemon/formats/input_file.h"

namespace tempod::inline formats {
namespace {

[[noreturn]] void refuse_damage(const std::string& cause) {
  refuse("it is cut short or damaged (", cause, "); save or copy it again");
}

zip_t* open_archive(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) {
    refuse("a zip is read from its end, so it must be a regular file and not a pipe");
  }
  int code = 0;
  if (zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code)) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  refuse_damage(cause);
}

}  // namespace

ZipMember::ZipMember(zip_file* file, std::int64_t size) : file_(file, zip_fclose), size_(size) {}

void ZipMember::read(std::span<char> bytes) {
  const auto expect = [this](char* into, std::size_t asked, std::int64_t expected) {
    const std::int64_t got = zip_fread(file_.get(), into, asked);
    if (got < 0) refuse_damage(zip_file_strerror(file_.get()));
    if (got != expected) refuse_damage("a member is not of its stated size");
  };
  expect(bytes.data(), bytes.size(), std::ssize(bytes));
  position_ += std::ssize(bytes);
  // libzip checks the CRC only when it meets the end.
  if (char beyond = 0; position_ == size_) expect(&beyond, 1, 0);
}

std::string ZipMember::read_all() {
  std::string bytes(size_, '\0');
  read(bytes);
  return bytes;
}

ZipArchive::ZipArchive(const std::string& path)
    : archive_(open_archive(path), zip_discard), file_bytes_(std::filesystem::file_size(path)) {}

std::string ZipArchive::first_name() const {
  const char* name = zip_get_name(archive_.get(), 0, 0);
  return name != nullptr ? name : "";
}

bool ZipArchive::contains(const std::string& name) const {
  return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

ZipMember ZipArchive::open(const std::string& name) const {
  zip_stat_t about;
  if (zip_stat(archive_.get(), name.c_str(), 0, &about) != 0) {
    refuse_damage("it has no member " + excerpt(name));
  }
  if (about.comp_method != ZIP_CM_STORE) {
    refuse("its member ", excerpt(name), " is compressed, and would unpack to ", about.size,
           " bytes; give the file as torch.save wrote it");
  }
  if (about.size > file_bytes_) refuse_damage("a member claims more bytes than the file has");
  zip_file_t* file = zip_fopen_index(archive_.get(), about.index, 0);
  if (file == nullptr) refuse_damage(zip_strerror(archive_.get()));
  return {file, static_cast<std::int64_t>(about.size)};
}

}  // namespace tempod::inline formats
