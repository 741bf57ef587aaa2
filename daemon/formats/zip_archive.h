// The members of a zip file. Only stored ones are read, as torch.save writes them, so no member is
// larger than the file.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct zip;
struct zip_file;

namespace tempod::inline formats {

// Read from start to end. Its archive must outlive it.
class ZipMember {
 public:
  ZipMember(zip_file* file, std::int64_t size);

  std::int64_t size() const { return size_; }
  // Fills `bytes`. Reading the last byte checks the member's CRC.
  void read(std::span<char> bytes);
  std::string read_all();

 private:
  std::unique_ptr<zip_file, int (*)(zip_file*)> file_;
  std::int64_t size_;
  std::int64_t position_ = 0;
};

class ZipArchive {
 public:
  explicit ZipArchive(const std::string& path);

  // Empty if there is no member.
  std::string first_name() const;
  bool contains(const std::string& name) const;
  ZipMember open(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::uint64_t file_bytes_;
};

}  // namespace tempod::inline formats
