#include "daemon/formats/torch_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "daemon/formats/input_file.h"

namespace tempod::inline formats {
namespace {

using enum PickleValue::Kind;

static_assert(std::endian::native == std::endian::little);
constexpr std::int64_t kMaxPickleBytes = 1 << 20;  // SGLang's is under 300 bytes
constexpr std::size_t kMaxDimensions = 8;

template <typename Item>
constexpr TensorType type_named(std::string_view storage_class) {
  return {storage_class, sizeof(Item), [](const char* bytes) {
            Item item;
            std::memcpy(&item, bytes, sizeof item);
            return static_cast<double>(item);
          }};
}

constexpr std::array kTypes{
    type_named<std::int64_t>("LongStorage"),  type_named<std::int32_t>("IntStorage"),
    type_named<std::int16_t>("ShortStorage"), type_named<std::int8_t>("CharStorage"),
    type_named<std::uint8_t>("ByteStorage"),  type_named<float>("FloatStorage"),
    type_named<double>("DoubleStorage")};

std::string read_pickle(const ZipArchive& archive, const std::string& folder) {
  if (!archive.contains(folder + "data.pkl")) {
    refuse("it is a zip, but not one that torch.save wrote; unpack it, and give the file inside");
  }
  if (archive.contains(folder + "byteorder")) {
    ZipMember order = archive.open(folder + "byteorder");
    if (order.size() > kMaxPickleBytes || order.read_all() != "little") {
      refuse("it is not little-endian; load and save it again on this machine");
    }
  }
  ZipMember member = archive.open(folder + "data.pkl");
  if (member.size() > kMaxPickleBytes) {
    refuse("its pickle is over ", kMaxPickleBytes,
           " bytes, the limit; record with --expert-distribution-recorder-mode stat");
  }
  return member.read_all();
}

const PickleValue& item(const PickleValue& parent, std::size_t index, PickleValue::Kind kind) {
  if (index >= parent.items.size() || parent.items[index]->kind != kind ||
      parent.items[index]->integer < 0) {
    refuse("its description is damaged; save it again with torch.save");
  }
  return *parent.items[index];
}

std::vector<std::int64_t> integers(const PickleValue& tuple) {
  if (tuple.items.size() > kMaxDimensions) refuse("it has over ", kMaxDimensions, " dimensions");
  std::vector<std::int64_t> values(tuple.items.size());
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = item(tuple, at, kInteger).integer;
  return values;
}

// The dimensions longer than 1, the smallest stride first.
std::vector<int> moving_dimensions(const TorchTensor& tensor) {
  std::vector<int> order(tensor.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int dimension) { return tensor.shape[dimension] == 1; });
  std::ranges::sort(order, {}, [&](int dimension) { return tensor.strides[dimension]; });
  return order;
}

void check_layout(const TorchTensor& tensor, std::int64_t held) {
  if (tensor.strides.size() != tensor.shape.size()) refuse("its strides do not match its shape");
  if (std::ranges::count(tensor.shape, 0) > 0) refuse("it is empty");
  double span = 1;  // a double cannot overflow, and is exact for any real file
  bool overlaps = false;
  for (const int dimension : moving_dimensions(tensor)) {
    overlaps |= tensor.strides[dimension] < span;
    span += (tensor.shape[dimension] - 1.0) * tensor.strides[dimension];
  }
  if (overlaps || tensor.offset + span > held) {
    refuse(fmt::format("it claims the shape [{}], but its storage holds {} numbers; {}",
                       fmt::join(tensor.shape, ", "), held,
                       overlaps ? "save it after .contiguous()" : "it is cut short or damaged"));
  }
}

}  // namespace

TorchFile::TorchFile(const std::string& path)
    : archive_(path),
      folder_(archive_.first_name().substr(0, archive_.first_name().find('/') + 1)),
      pickled_(read_pickle(archive_, folder_)),
      pickle_(pickled_) {}

// _rebuild_tensor_v2(("storage", class, member, device, length), offset, shape, strides, ...)
TorchTensor TorchFile::tensor(std::string_view key) const {
  return naming(std::string(key), [&] {
    const PickleValue* call = pickle_.root().find(key);
    if (call == nullptr || call->kind != kCall || call->items[0]->text != "_rebuild_tensor_v2") {
      refuse("it is not a plain tensor; save it as torch.as_tensor(...).long()");
    }
    const PickleValue& arguments = item(*call, 1, kSequence);
    const PickleValue& storage = item(item(arguments, 0, kPersistent), 0, kSequence);
    const std::string_view storage_class = item(storage, 1, kName).text;
    const auto* type = std::ranges::find(kTypes, storage_class, &TensorType::storage_class);
    if (type == kTypes.end()) refuse("it is a ", excerpt(storage_class), "; save it after .long()");
    TorchTensor tensor{.shape = integers(item(arguments, 2, kSequence)),
                       .strides = integers(item(arguments, 3, kSequence)),
                       .offset = item(arguments, 1, kInteger).integer,
                       .storage = folder_ + "data/" + std::string(item(storage, 2, kText).text),
                       .type = *type};
    check_layout(tensor, archive_.open(tensor.storage).size() / type->bytes);
    return tensor;
  });
}

void TorchFile::for_each(const TorchTensor& tensor, const Visit& visit) const {
  constexpr std::int64_t kPieceBytes = 1 << 16;
  const std::vector<int> order = moving_dimensions(tensor);
  std::vector<std::int64_t> index(tensor.shape.size());
  std::int64_t element = tensor.offset;
  const auto advance = [&] {
    for (const int dimension : order) {
      element += tensor.strides[dimension];
      if (++index[dimension] < tensor.shape[dimension]) return true;
      element -= std::exchange(index[dimension], 0) * tensor.strides[dimension];
    }
    return false;
  };
  ZipMember storage = archive_.open(tensor.storage);
  std::vector<char> piece;
  bool more = true;
  for (std::int64_t start = 0; start < storage.size(); start += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, storage.size() - start));
    storage.read(piece);
    for (; more && element * tensor.type.bytes < start + std::ssize(piece); more = advance()) {
      visit(index, tensor.type.decode(&piece[element * tensor.type.bytes - start]));
    }
  }
}

}  // namespace tempod::inline formats
