// Messages into a running core. Each part's first byte says who sends the rest: one of four
// connections (0 to 3), or an operator. The letters a to d close a connection.
#include <spdlog/spdlog.h>

#include "daemon/planner/recordings/observed_group.h"
#include "daemon/server/core/registry.h"
#include "proto/base/eventually.h"
#include "proto/grpc/convert.h"
#include "proto/rules/cuts.h"
#include "tests/fuzz/target.h"

namespace tempod::fuzz {
namespace {

// Larger groups only take longer.
bool is_small(const GroupShape& shape) {
  return shape.layers * shape.slots <= 256 && shape.step_counts() * shape.nodes() <= 1024;
}

template <typename Message>
Message parsed(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) refuse("gRPC would not deliver this");
  return message;
}

// The placements that ranks have sent, by epoch.
class KnownPlacements {
 public:
  void add(const std::vector<std::int32_t>& phy2log) {
    const std::lock_guard lock(mutex_);
    rows_[epoch_of(phy2log)] = phy2log;
  }

  void check_row(const TableRow& row, const GroupShape& shape) {
    EXPECT(row.size_class >= 0 && row.size_class < kSizeClasses);
    EXPECT(row.layer >= 0 && row.layer < shape.layers);
    if (row.epoch == 0) return;
    const std::lock_guard lock(mutex_);
    EXPECT(rows_.contains(row.epoch) && std::ssize(row.cuts) == shape.slots);
    EXPECT(are_valid_cuts(Replicas(shape.experts, rows_[row.epoch]), row.cuts));
  }

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, std::vector<std::int32_t>> rows_;
};

class Connection final : UpdateSink {
 public:
  Connection(GroupRegistry& registry, const Hello& hello, KnownPlacements& known)
      : hello_(hello), known_(known), session_(registry, hello, {}, "tcp", *this) {}

  void receive(const v1::RankMessage& message) {
    if (message.has_placement()) {
      const auto& row = message.placement().phy2log();
      const std::vector phy2log(row.begin(), row.end());
      known_.add(phy2log);
      session_.on_placement(message.placement().layer(), phy2log);
    }
    if (message.has_step()) {
      const v1::StepCounts& step = message.step();
      const std::vector counts(step.counts().begin(), step.counts().end());
      session_.on_step({step.step(), step.group_tokens(), counts}, message.ByteSizeLong());
    }
    if (message.has_ack()) session_.on_ack(from_proto(message.ack()));
    if (message.has_time()) session_.on_time(from_proto(message.time()));
  }

  bool is_behind(const v1::GroupStatus& group) const {
    return group.name() == hello_.group && group.launch() == hello_.launch &&
           version_ < group.table_version();
  }

 private:
  bool ready() override { return true; }
  void send(const TableUpdate& update) override {
    for (const TableRow& row : update.rows) known_.check_row(row, hello_.shape);
    EXPECT(version_.exchange(update.version) <= update.version);
  }
  void disconnect(const std::string& /*reason*/) override {}

  const Hello hello_;
  KnownPlacements& known_;
  std::atomic<std::uint64_t> version_ = 0;
  Session session_;
};

class Run final : PeriodSink {
 public:
  void obey(char sender, const std::string& bytes) {
    if (sender >= '0' && sender <= '3') receive(sender - '0', parsed<v1::RankMessage>(bytes));
    if (sender >= 'a' && sender <= 'd') connections_[sender - 'a'].reset();
    if (sender == 'P') {
      const auto request = parsed<v1::SetPolicyRequest>(bytes);
      registry_.set_policy(request.group(), parse_policy(request.policy()),
                           std::vector(request.layers().begin(), request.layers().end()));
    }
    if (sender == 'M') registry_.set_mode("", parse_mode(bytes));
    if (sender == 'F') registry_.set_frozen("", bytes.empty());
    if (sender == 'X') {
      const auto request = parsed<v1::ExperimentRequest>(bytes);
      registry_.running_group({}, request.group())->start_experiment(request, *this);
    }
  }

  // Every solve ends and its tables are sent; then what watchers get must make sense.
  void finish() {
    const std::shared_ptr<Group> running = registry_.running_group({}, "");
    running->tables().refresh_older_than(Clock::now());
    EXPECT(eventually([this] { return has_settled(); }, std::chrono::seconds(100)));
    v1::StatusRequest request;
    request.set_with_counts(true);
    request.set_with_model(true);
    const v1::Status status = unrefused([&] { return registry_.status({}, request); });
    for (const v1::GroupStatus& group : status.groups()) {
      EXPECT(group.ranks_connected() <= group.ranks() && is_printable(group.note()));
      EXPECT(std::isfinite(group.modelled_gain()) && group.modelled_gain() <= 1);
    }
    observe(running->snapshot(), 1, "");
  }

 private:
  void receive(int index, const v1::RankMessage& message) {
    std::optional<Connection>& connection = connections_[index];
    if (connection) return connection->receive(message);
    const Hello hello = from_proto(message.hello());
    hello.validate();
    if (is_small(hello.shape)) connection.emplace(registry_, hello, known_);
  }

  bool has_settled() {
    return std::ranges::all_of(registry_.status({}, {}).groups(), [this](const auto& group) {
      return group.solves_pending() == 0 &&
             std::ranges::none_of(connections_, [&](const std::optional<Connection>& connection) {
               return connection && connection->is_behind(group);
             });
    });
  }

  bool on_period(const v1::Spell& /*period*/) override { return true; }
  void on_abort(const std::string& /*reason*/) override {}

  static Config one_solver() {
    Config config;
    config.solver_threads = 1;
    return config;
  }

  KnownPlacements known_;
  GroupRegistry registry_{one_solver()};
  std::array<std::optional<Connection>, 4> connections_;
};

// Two ranks join, place their experts and step.
std::string conversation(const GroupShape& shape, int steps) {
  std::string parts;
  v1::RankMessage message;
  const auto send = [&](const char* sender) {
    parts += sender + message.SerializeAsString() + kSeparator;
  };
  for (const int rank : {0, 1}) {
    *message.mutable_hello() = to_proto(
        Hello{"g", "l", rank * shape.ranks_per_reporter, shape, {"H100", "fp8", "", 7168, 2048}});
    send(rank == 0 ? "0" : "1");
  }
  for (int slot = 0; slot < shape.slots; ++slot) {
    message.mutable_placement()->add_phy2log(slot % shape.experts);
  }
  send("0");
  send("1");
  for (int step = 0; step < steps; ++step) {
    message.mutable_step()->set_step(step);
    message.mutable_step()->set_group_tokens(1000);
    message.mutable_step()->mutable_counts()->Resize(static_cast<int>(shape.step_counts()), 1);
    message.mutable_step()->set_counts(1, 3000 + step);
    send("0");
    send("1");
  }
  *message.mutable_ack() = to_proto(Ack{1, 1, 1});
  send("0");
  *message.mutable_time() = to_proto(StepTime{1, 1000, 2, 5000});
  send("0");
  return parts;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all{
      conversation({2, 2, 1, 3, 4}, 9) + "X" + kSeparator + "b",
      conversation({4, 2, 2, 4, 8, 2, Baseline::kNearest}, 2) + "Mshadow" + kSeparator + "F",
      conversation({4, 4, 1, 3, 8, 1, Baseline::kUniform, 2, 2}, 2)};
  for (const Policy policy : kPolicies) {
    v1::SetPolicyRequest request;
    request.set_group("g");
    request.set_policy(std::string(name_of(policy)));
    request.add_layers(0);
    all.push_back(conversation({4, 2, 1, 3, 8}, 1) + "P" + request.SerializeAsString());
  }
  return all;
}

void check(std::string_view input) {
  spdlog::set_level(spdlog::level::err);
  Run run;
  for (const std::string& part : parts_of(input)) {
    if (!part.empty()) run.obey(part.front(), part.substr(1));
  }
  run.finish();
}

}  // namespace tempod::fuzz
