// The shared-memory transport. The first byte picks a rank's hello, tempod's reply, or a script in
// which both ends use a segment while a third hand writes into it.
#include "client/table_store.h"
#include "proto/rules/cuts.h"
#include "proto/shm/daemon_end.h"
#include "proto/shm/handshake.h"
#include "proto/shm/rank_end.h"
#include "tests/fuzz/target.h"

namespace tempod::fuzz {
namespace {

using shm::Word;

constexpr GroupShape kShape{.ranks = 1, .ranks_per_node = 1, .layers = 2, .experts = 3, .slots = 5};
const std::vector<std::int32_t> kPlacement{0, 1, 2, 0, kEmptySlot};

template <typename Packet>
std::string bytes_of(const Packet& packet) {
  return {reinterpret_cast<const char*>(&packet), sizeof packet};
}

void check_hello(std::string_view bytes) {
  const std::optional<Hello> hello = shm::parse_hello(bytes);
  if (!hello) return EXPECT(bytes.size() < shm::kMaxHelloBytes);
  const std::string again = bytes_of(shm::HelloPacket(*hello));
  EXPECT(again == bytes_of(shm::HelloPacket(*unrefused([&] { return shm::parse_hello(again); }))));
  const shm::Segment segment(hello->shape, shm::Segment::create(hello->shape));
  const std::vector<std::byte> cuts(hello->shape.slots * sizeof(std::uint16_t));
  segment.table(kSizeClasses - 1, hello->shape.layers - 1).write(1, {}, cuts);
}

void check_reply(std::string_view bytes) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
  const Fd rank(ends[0]);
  const Fd daemon(ends[1]);
  checked(::send(daemon.get(), bytes.data(), bytes.size(), 0), "send");
  while (const std::optional<shm::Reply> reply = shm::receive_reply(rank)) {
    EXPECT(!reply->segment && reply->refusal.size() <= bytes.size());
  }
}

// Each letter is an action, and the bytes after it are its arguments. Until the third hand has
// written, neither end may refuse, and each must read just what the other wrote.
class Script {
 public:
  explicit Script(std::string_view bytes) : rest_(bytes) {}

  void run() {
    while (!rest_.empty()) {
      const auto action = take<char>();
      is_tampered_ |= action == 'F' || action == 'W';
      is_tampered_ ? act(action) : unrefused([&] { act(action); });
    }
  }

  // What tempod's end reads. Each honest body is made from one number.
  void on_placement(int layer, std::span<const std::int32_t> phy2log) {
    heard(std::ranges::equal(phy2log, kPlacement));
    EXPECT(layer >= 0 && layer < kShape.layers && phy2log.size() == kShape.slots);
  }
  void on_step(const StepReport& step) {
    heard(std::exchange(step_read_, step.step) < step.step && step.counts.back() == step.step);
    EXPECT(step.counts.size() == kShape.step_counts());
  }
  void on_time(const StepTime& time) { heard(time.nanoseconds == time.step); }
  void on_ack(const Ack& ack) { heard(ack == Ack{version_acked_, 1, version_acked_}); }

 private:
  void act(char action) {
    switch (action) {
      case 'p':
        return rank_.write_placement(take<std::uint8_t>() % kShape.layers, kPlacement);
      case 's':
        ++step_;
        return rank_.write_step({step_, 1, std::vector<Count>(kShape.step_counts(), step_)});
      case 't':
        return rank_.write_time({step_, 1, version_, step_});
      case 'a':
        version_acked_ = version_;
        return rank_.write_ack({version_, 1, version_});
      case 'u':
        return write_update();
      case 'd':
        messages_ = 0;
        daemon_.read_into(*this);
        return EXPECT(messages_ <= kShape.layers + shm::kStepRing + shm::kTimeRing + 1);
      case 'r':
        return read_update();
      case 'F':
        return forge_record();
      case 'W':
        return overwrite_word();
      default:
        return;
    }
  }

  void heard(bool is_as_written) {
    ++messages_;
    EXPECT(is_as_written || is_tampered_);
  }

  void write_update() {
    const int row = take<std::uint8_t>() % (kSizeClasses * kShape.layers);
    rows_written_[row] = {take<std::uint16_t>(), kWholeShare, kWholeShare, kWholeShare, 0};
    const TableRow written{row / kShape.layers, row % kShape.layers, epoch_of(kPlacement),
                           rows_written_[row]};
    daemon_.write_update({++version_, 1000, {written}});
  }

  // Whatever the bytes, the kernel gets only cuts that are valid for the engine's placement.
  void read_update() {
    if (const std::optional<TableUpdate> update = rank_.read_update()) {
      for (const TableRow& row : update->rows) {
        rows_read_[row.size_class * kShape.layers + row.layer] = row.cuts;
      }
      unrefused([&] { store_.apply(*update); });
    }
    EXPECT(is_tampered_ || (rows_read_ == rows_written_ && store_.version().number == version_));
    for (const auto& row : store_.usable(Placements(kShape.layers, placed_)).rows) {
      if (!row) continue;
      EXPECT(row->epoch == placed_->epoch && row->cuts.size() == kShape.slots);
      EXPECT(row->cuts[0] <= kWholeShare &&
             std::count(&row->cuts[1], &row->cuts[4], kWholeShare) == 3);
    }
  }

  // With a true checksum, which mutations would never find.
  void forge_record() {
    const auto kind = take<std::uint8_t>();
    const auto index = take<std::uint8_t>();
    const std::array<std::pair<shm::Record, std::size_t>, 6> records{
        {{segment_.ack(), sizeof(Word)},
         {segment_.lease(), sizeof(shm::LeaseBody)},
         {segment_.placement(index % kShape.layers), kShape.slots * sizeof(std::int32_t)},
         {segment_.step(index), kShape.step_counts() * sizeof(Count)},
         {segment_.time(index), sizeof(shm::TimeBody)},
         {segment_.table(index % kSizeClasses, 0), kShape.slots * sizeof(std::uint16_t)}}};
    const auto& [record, body_bytes] = records[kind % records.size()];
    const auto stamp = take<Word>();
    const auto fields = take<shm::Fields>();
    const auto body = take<std::array<std::byte, 24>>();
    record.write(stamp, fields, std::span(body).first(body_bytes));
  }

  void overwrite_word() {
    const off_t offset = take<std::uint16_t>() * sizeof(Word) % ::lseek(memory_.get(), 0, SEEK_END);
    const auto word = take<Word>();
    checked(::pwrite(memory_.get(), &word, sizeof word, offset), "pwrite");
  }

  // Zeros follow the end.
  template <typename Value>
  Value take() {
    Value value{};
    rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), sizeof value));
    return value;
  }

  std::string_view rest_;
  bool is_tampered_ = false;

  const Fd memory_ = shm::Segment::create(kShape);
  const shm::Segment segment_{kShape, memory_};
  shm::RankEnd rank_{kShape, memory_};
  shm::DaemonEnd daemon_{kShape, memory_};
  TableStore store_{kShape};
  const std::shared_ptr<const PlacedLayer> placed_ =
      std::make_shared<PlacedLayer>(kShape, 0, kPlacement);

  Word step_ = 0, step_read_ = 0;
  Word version_ = 0, version_acked_ = 0;
  std::map<int, std::vector<std::uint16_t>> rows_written_, rows_read_;
  int messages_ = 0;
};

}  // namespace

std::vector<std::string> seeds() {
  const Hello hello{"g", "l", 2, {4, 2, 3, 5, 8}, {"H100", "fp8", "deepgemm", 8, 4}, "1", "e 1"};
  const std::string honest =
      "Sp\1stadu\2abru\3abu\3cdr" + std::string(shm::kStepRing + 1, 's') + "d";
  std::vector<std::string> all{
      "H" + bytes_of(shm::HelloPacket(hello)),
      "R" + bytes_of(shm::detail::ReplyPacket{1, shm::Text<508>("a reason")}), honest,
      honest + "W" + bytes_of(std::uint16_t{0}) + bytes_of(Word{3}) + "drad"};
  for (char kind = 0; kind < 6; ++kind) {
    const std::array<Word, 6> record{4, epoch_of(kPlacement)};
    all.push_back(honest + "F" + kind + '\2' + bytes_of(record) + "u\4abdr");
  }
  return all;
}

void check(std::string_view input) {
  if (input.starts_with('H')) check_hello(input.substr(1));
  if (input.starts_with('R')) check_reply(input.substr(1));
  if (input.starts_with('S')) Script(input.substr(1)).run();
}

}  // namespace tempod::fuzz
