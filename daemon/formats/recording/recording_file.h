// The file of `tempoctl record`: a first line with the format's version, then entries, each a
// 32-bit little-endian length and a `Recorded` of tempod.proto. The first is the group's snapshot.
#pragma once

#include <cstdint>
#include <fstream>
#include <optional>
#include <string>

#include "proto/base/fd.h"
#include "proto/tempod.pb.h"

namespace tempod::inline formats {

// By its first bytes. False if it cannot be read, or is a pipe, which looking would use up.
bool is_recording(const std::string& path);

class RecordingWriter {
 public:
  // Refuses a file that exists.
  explicit RecordingWriter(const std::string& path);
  // Unbuffered, so that whatever stops the program, the entries so far are kept.
  void append(const v1::Recorded& entry);

 private:
  void write(std::string_view bytes);

  std::string path_;
  Fd file_;
};

class RecordingReader {
 public:
  explicit RecordingReader(const std::string& path);

  // Nothing at the end of the file, or of its whole entries.
  std::optional<v1::Recorded> next();
  // Whether the last entry that was read ends in zeros that run on to the end of the file. A power
  // cut leaves such zeros, and an entry may parse with them.
  bool ends_in_zeros() const { return ends_in_zeros_; }
  // Of the next entry.
  std::int64_t offset() const { return offset_; }
  void seek(std::int64_t offset) { offset_ = offset; }
  std::int64_t bytes_left() const { return size_ - offset_; }

 private:
  std::ifstream input_;
  std::int64_t size_;
  std::int64_t offset_;
  bool ends_in_zeros_ = false;
};

}  // namespace tempod::inline formats
