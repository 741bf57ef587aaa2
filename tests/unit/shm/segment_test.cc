#include <catch2/catch.hpp>

#include <random>
#include <thread>

#include "proto/shm/daemon_end.h"
#include "proto/shm/rank_end.h"

namespace tempod::shm {
namespace {

constexpr GroupShape kShape{.ranks = 1, .ranks_per_node = 1, .layers = 3, .experts = 3, .slots = 5};

struct Received {
  void on_placement(int layer, std::span<const std::int32_t> phy2log) {
    placements.emplace_back(layer, std::vector(phy2log.begin(), phy2log.end()));
  }
  void on_step(const StepReport& step) {
    steps.push_back(step.step);
    last_counts.assign(step.counts.begin(), step.counts.end());
  }
  void on_time(const StepTime& time) { times.push_back(time); }
  void on_ack(const Ack& newest) { ack = newest; }

  std::vector<std::pair<int, std::vector<std::int32_t>>> placements;
  std::vector<std::uint64_t> steps;
  std::vector<Count> last_counts;
  std::vector<StepTime> times;
  Ack ack;
};

struct Ends {
  Fd memory = Segment::create(kShape);
  RankEnd rank{kShape, memory};
  DaemonEnd daemon{kShape, memory};
  Received received;
  std::vector<Count> counts{1, 2, 3, 4, 5, 6, 7, 8, 0xffffffff};
};

}  // namespace

TEST_CASE("with same-step dispatch, a segment also carries searches and the ranks' agreement") {
  GroupShape shape = kShape;
  shape.same_step = true;
  const Fd memory = Segment::create(shape);
  RankEnd rank(shape, memory);
  DaemonEnd daemon(shape, memory);
  const std::vector<std::uint16_t> cuts{1, 2, 3, 4, 5};
  const SearchWords search{128, 4, 1, 2, 3, 4, 5};
  daemon.write_update({.version = 2, .rows = {{0, 0, 7, cuts, search}, {0, 1, 7, cuts}}});
  const std::vector<TableRow> rows = rank.read_update().value().rows;
  CHECK(std::tie(rows.at(0).cuts, rows.at(0).search) == std::tie(cuts, search));
  CHECK((rows.at(1).cuts == cuts && rows.at(1).search.empty()));

  rank.write_ack({2, 2, 0, 1, kLatched});
  Received received;
  daemon.read_into(received);
  CHECK(received.ack == Ack{2, 2, 0, 1, kLatched});
}

TEST_CASE_METHOD(Ends, "what one end of a segment writes, the other reads once") {
  const std::vector<std::int32_t> phy2log{2, 1, 0, -1, 1};
  rank.write_placement(2, phy2log);
  rank.write_step({41, 8, counts});
  rank.write_time({41, 8, 5, 900});
  rank.write_ack({5, 2, 3});
  daemon.read_into(received);
  daemon.read_into(received);
  CHECK(received.placements == decltype(received.placements){{2, phy2log}});
  CHECK(received.steps == std::vector<std::uint64_t>{41});
  CHECK(received.last_counts == counts);
  CHECK(received.ack == Ack{5, 2, 3});
  REQUIRE(received.times.size() == 1);
  const StepTime time = received.times[0];
  CHECK(std::tuple(time.step, time.group_tokens, time.version, time.nanoseconds) ==
        std::tuple(41, 8, 5, 900));

  CHECK_FALSE(rank.read_update());
  daemon.write_update({7, 1000, {{15, 2, 99, {1, 2, 3, 4, 5}}}, 4, true});
  const TableUpdate update = rank.read_update().value();
  CHECK(update.version == 7);
  CHECK(update.lease_ms == 1000);
  CHECK(update.sample_every == 4);
  CHECK(update.wants_times);
  REQUIRE(update.rows.size() == 1);
  CHECK(std::tuple(update.rows[0].size_class, update.rows[0].layer, update.rows[0].epoch) ==
        std::tuple(15, 2, 99));
  CHECK(update.rows[0].cuts == std::vector<std::uint16_t>{1, 2, 3, 4, 5});
  CHECK_FALSE(rank.read_update());
  daemon.write_update({7, 1000, {}});
  CHECK(rank.read_update().value().rows.empty());
}

TEST_CASE_METHOD(Ends, "a reader that was lapped loses steps, and then keeps up in order") {
  for (std::uint64_t step = 0; step < 3 * kStepRing + 5; ++step) rank.write_step({step, 8, counts});
  daemon.read_into(received);
  rank.write_step({1000, 8, counts});
  daemon.read_into(received);
  CHECK(received.steps == std::vector<std::uint64_t>{48, 49, 50, 51, 52, 1000});
}

TEST_CASE_METHOD(Ends, "an update is held back while a later one's rows are among its own") {
  daemon.write_update({1, 1000, {{0, 0, 11, {}}, {0, 1, 11, {}}}});
  const std::vector<std::uint16_t> cuts(kShape.slots);
  Segment(kShape, memory).table(0, 1).write(2, {22, 0}, std::as_bytes(std::span(cuts)));
  CHECK_FALSE(rank.read_update());
  daemon.write_update({2, 1000, {}});
  const TableUpdate update = rank.read_update().value();
  CHECK(update.version == 2);
  REQUIRE(update.rows.size() == 2);
  CHECK(update.rows[0].epoch == 11);
  CHECK(update.rows[1].epoch == 22);
}

TEST_CASE_METHOD(Ends, "garbage that looks like a row being written is refused, not waited for") {
  const Word sequence = GENERATE(1, 5, ~Word{0});
  const off_t last_row = ::lseek(memory.get(), 0, SEEK_END) - 64;
  daemon.write_update({1, 1000, {}});
  REQUIRE(::pwrite(memory.get(), &sequence, sizeof sequence, last_row) > 0);
  CHECK_THROWS_WITH(rank.read_update(), Catch::Contains("cannot have written"));
}

TEST_CASE_METHOD(Ends, "a record that is erased before it is read is missed by its writer") {
  const Word sequence = GENERATE(0, 1, ~Word{0});
  const auto erase = [&](off_t record) {
    REQUIRE(::pwrite(memory.get(), &sequence, sizeof sequence, record) > 0);
  };
  SECTION("a placement") {
    rank.write_placement(0, std::vector<std::int32_t>{2, 1, 0, -1, 1});
    erase(128);
    daemon.read_into(received);
    REQUIRE(received.placements.empty());
    daemon.write_update({1, 1000, {}});
    CHECK_THROWS_WITH(rank.read_update(), Catch::Contains("placement in the shared segment"));
  }
  SECTION("a row") {
    daemon.write_update({1, 1000, {{kSizeClasses - 1, kShape.layers - 1, 11, {}}}});
    erase(::lseek(memory.get(), 0, SEEK_END) - 64);
    daemon.write_update({1, 1000, {}});
    CHECK_THROWS_WITH(daemon.read_into(received), Catch::Contains("row in the shared segment"));
  }
}

TEST_CASE_METHOD(Ends, "a segment cannot be resized, and an unsealed one is refused") {
  CHECK(::ftruncate(memory.get(), 0) == -1);
  const Fd unsealed(::memfd_create("test", 0));
  REQUIRE(::ftruncate(unsealed.get(), ::lseek(memory.get(), 0, SEEK_END)) == 0);
  CHECK_THROWS_WITH(RankEnd(kShape, unsealed), Catch::Contains("not sealed"));
  GroupShape larger = kShape;
  ++larger.layers;
  CHECK_THROWS_WITH(RankEnd(larger, memory), Catch::Contains("not sealed at"));
}

TEST_CASE_METHOD(Ends, "both ends refuse a segment full of garbage") {
  std::mt19937_64 random(1);
  std::vector<Word> garbage(::lseek(memory.get(), 0, SEEK_END) / sizeof(Word));
  for (Word& word : garbage) word = random() & ~Word{1};
  REQUIRE(::pwrite(memory.get(), garbage.data(), std::span(garbage).size_bytes(), 0) > 0);
  CHECK_THROWS_WITH(daemon.read_into(received), Catch::Contains("checksum"));
  CHECK_THROWS_WITH(rank.read_update(), Catch::Contains("checksum"));
  CHECK(received.placements.empty());
}

TEST_CASE("no one or two flipped bits in a record go unnoticed") {
  std::array<Word, 7> words{};
  const Record record(words.data());
  std::array<std::byte, 3 * sizeof(Word)> body{std::byte{1}};
  record.write(1, {2, 3}, body);
  const auto flip = [&](int bit) { words[bit / 64] ^= Word{1} << bit % 64; };
  int unnoticed = 0;
  for (int first = 0; first < 7 * 64; ++first) {
    for (int second = first; second < 7 * 64; ++second) {
      const auto clean = words;
      flip(first);
      if (second != first) flip(second);
      Fields fields{};
      unnoticed += record.read(record.stamp(), fields, body) == Record::Read::kWhole;
      words = clean;
    }
  }
  CHECK(unnoticed == 0);
}

TEST_CASE("a record that is being rewritten is never read torn") {
  std::vector<Word> words(Record::words_for(64 * sizeof(Word)));
  const Record record(words.data());
  const std::jthread writer([&](const std::stop_token& stop) {
    for (Word stamp = 1; !stop.stop_requested(); ++stamp) {
      const std::vector<Word> body(64, stamp);
      record.write(stamp, {stamp, 0}, std::as_bytes(std::span(body)));
    }
  });
  std::vector<Word> body(64);
  Word seen = 0;
  Fields fields{};
  int torn = 0;
  for (int whole = 0; whole < 100 || seen < 200'000;) {
    if (!read_if_new(record, seen, fields, std::as_writable_bytes(std::span(body)))) continue;
    ++whole;
    torn += std::ranges::count(body, fields[0]) != 64;
  }
  CHECK(torn == 0);
}

}  // namespace tempod::shm
