// A dict of tensors that torch.save wrote: a zip of one pickle, which describes the tensors, and a
// member for each one's storage. The pickle is read as data and never run.
#pragma once

#include <functional>

#include "daemon/formats/pickle.h"
#include "daemon/formats/zip_archive.h"

namespace tempod::inline formats {

inline constexpr int kZipFirstByte = 'P';

struct TensorType {
  std::string_view storage_class;
  int bytes;
  double (*decode)(const char*);
};

// Its elements all lie within its storage, and no two in the same place.
struct TorchTensor {
  std::vector<std::int64_t> shape = {};
  std::vector<std::int64_t> strides = {};  // in elements, as `offset` is
  std::int64_t offset = 0;
  std::string storage = {};  // the member's name
  TensorType type = {};
};

class TorchFile {
 public:
  using Visit = std::function<void(std::span<const std::int64_t> index, double value)>;

  explicit TorchFile(const std::string& path);

  bool contains(std::string_view key) const { return pickle_.root().find(key) != nullptr; }
  // Refuses a shape that the storage does not account for, before reading any of it.
  TorchTensor tensor(std::string_view key) const;
  // Visits each element in the order of the storage, which is never held whole.
  void for_each(const TorchTensor& tensor, const Visit& visit) const;

 private:
  ZipArchive archive_;
  std::string folder_;  // that all members are in, with its slash
  std::string pickled_;
  Pickle pickle_;
};

}  // namespace tempod::inline formats
