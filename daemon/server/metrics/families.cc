#include "daemon/server/metrics/families.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string>

namespace tempod::inline server {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

constexpr std::array kHealths{"applying", "baseline",   "learning", "silent",
                              "idle",     "incomplete", "stalled",  "gone"};
constexpr std::array kSameStepStates{"active",       "probation", "latched",
                                     "unprofitable", "unused",    "unavailable"};
constexpr std::array kModes{"on", "shadow", "off"};
constexpr double kMsPerSecond = 1e3, kUsPerSecond = 1e6;

// Adds samples, with the same first labels, to the families of their names.
class Writer {
 public:
  Writer(std::vector<MetricFamily>& families, Labels labels)
      : families_(families), labels_(std::move(labels)) {}

  void gauge(const char* name, const char* help, double value, const Labels& more = {}) {
    add(MetricType::Gauge, name, help, more).gauge.value = value;
  }
  void counter(const char* name, const char* help, double value) {
    add(MetricType::Counter, name, help, {}).counter.value = value;
  }
  void summary(const char* name, const char* help, double count, double sum) {
    add(MetricType::Summary, name, help, {}).summary = {static_cast<std::uint64_t>(count), sum, {}};
  }
  void one_of(const char* name, const char* help, const char* label,
              std::span<const char* const> states, const std::string& current) {
    for (const char* state : states) gauge(name, help, current == state, {{label, state}});
  }

 private:
  ClientMetric& add(MetricType type, const char* name, const char* help, const Labels& more) {
    auto family = std::ranges::find(families_, name, &MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {name, help, type, {}});
    ClientMetric& sample = family->metric.emplace_back();
    sample.label = labels_;
    sample.label.insert(sample.label.end(), more.begin(), more.end());
    return sample;
  }

  std::vector<MetricFamily>& families_;
  const Labels labels_;
};

void write_state(Writer& out, const v1::GroupStatus& group) {
  out.gauge("tempod_group_info", "The group's policy, baseline and the origin of its cost profile.",
            1,
            {{"policy", group.policy()},
             {"baseline", group.baseline()},
             {"profile_origin", group.profile().origin()}});
  out.one_of("tempod_group_health", "1 for the health that the group has.", "health", kHealths,
             group.health());
  out.one_of("tempod_group_mode", "1 for the mode that the group is in.", "mode", kModes,
             group.mode());
  if (group.has_same_step()) {
    out.one_of("tempod_group_same_step", "1 for the state of the group's same-step dispatch.",
               "state", kSameStepStates, group.same_step().state());
  }
  out.gauge("tempod_group_frozen", "1 while its tables are frozen.", group.frozen());
  out.gauge("tempod_group_experiment_running", "1 while two policies take turns.",
            !group.experiment().empty());
}

void write_ranks(Writer& out, const v1::GroupStatus& group) {
  int applying = 0;
  for (const v1::RankStatus& rank : group.connected()) {
    if (rank.layers_on_table() > 0) applying += rank.speaks_for();
    out.gauge("tempod_rank_applied_version",
              "The version of the tables that the rank last applied.", rank.applied_version(),
              {{"rank", std::to_string(rank.rank())}});
  }
  out.gauge("tempod_group_ranks", "Ranks in the group.", group.ranks());
  out.gauge("tempod_group_ranks_connected", "Ranks that are connected.", group.ranks_connected());
  out.gauge("tempod_group_ranks_applying", "Ranks that route by tempod's tables.", applying);
  out.counter("tempod_group_fallbacks_total", "Times that a rank has lost its tables.",
              group.fallbacks());
}

void write_work(Writer& out, const v1::GroupStatus& group) {
  out.counter("tempod_group_steps_recorded_total", "Steps whose counts were recorded.",
              group.steps_recorded());
  out.counter("tempod_group_steps_dropped_total", "Steps whose counts were not whole in time.",
              group.steps_dropped());
  out.gauge("tempod_group_steps_sampled_ratio", "The share of steps that ranks are asked to send.",
            1.0 / std::max(group.sample_every(), 1));
  out.summary("tempod_group_solve_duration_seconds", "The time to solve one layer's table.",
              group.solves(), group.solve_seconds());
  out.gauge("tempod_group_solves_pending", "Tables that wait to be solved or published.",
            group.solves_pending());
}

void write_tables(Writer& out, const v1::GroupStatus& group) {
  out.gauge("tempod_group_table_version", "The version of the newest tables.",
            group.table_version());
  if (group.has_table_age_ms()) {
    out.gauge("tempod_group_table_age_seconds", "The time since a table was made or confirmed.",
              group.table_age_ms() / kMsPerSecond);
  }
  if (group.has_modelled_gain()) {
    out.gauge("tempod_group_modelled_gain_ratio",
              "The share of the baseline's expert time that the tables save, modelled.",
              group.modelled_gain());
  }
  if (group.has_modelled_gain_over_stock()) {
    out.gauge("tempod_group_modelled_gain_over_stock_ratio",
              "The share of expert time saved over an engine without replicas, modelled.",
              group.modelled_gain_over_stock());
  }
  if (!group.has_model()) return;
  double makespan_us = 0;
  for (const v1::LayerModel& layer : group.model().layers()) makespan_us += layer.makespan_us();
  out.gauge("tempod_group_modelled_makespan_seconds",
            "The experts' time in a step of the busiest size class, modelled.",
            makespan_us / kUsPerSecond);
  out.gauge("tempod_group_gap_to_bound_ratio",
            "That time over a lower bound for any split of each batch, less 1.",
            group.model().gap_to_bound());
}

struct Launches {
  const v1::GroupStatus* shown = nullptr;
  int connected = 0;
};

// The choice rests on nothing that changes from step to step, or counters would jump between
// launches.
std::map<std::string, Launches> launches_by_name(const v1::Status& status) {
  const auto claim = [](const v1::GroupStatus& group) {
    return std::tuple(group.ranks_connected() == group.ranks(), group.ranks_connected() > 0,
                      group.launch());
  };
  std::map<std::string, Launches> names;
  for (const v1::GroupStatus& group : status.groups()) {
    Launches& launches = names[group.name()];
    launches.connected += group.ranks_connected() > 0;
    if (launches.shown == nullptr || claim(group) > claim(*launches.shown)) launches.shown = &group;
  }
  return names;
}

}  // namespace

std::vector<MetricFamily> metric_families(const v1::Status& status) {
  std::vector<MetricFamily> families;
  Writer daemon(families, {});
  daemon.gauge("tempod_build_info", "tempod's version, and the newest protocol that it speaks.", 1,
               {{"version", status.version()}, {"protocol", std::to_string(status.protocol())}});
  daemon.counter("tempod_refusals_total", "Clients, requests and reloads that were refused.",
                 status.refusals_total());
  for (const auto& [name, launches] : launches_by_name(status)) {
    Writer out(families, {{"group", name}});
    out.gauge("tempod_group_launches", "Launches of this name with a rank connected; one is shown.",
              launches.connected);
    write_state(out, *launches.shown);
    write_ranks(out, *launches.shown);
    write_work(out, *launches.shown);
    write_tables(out, *launches.shown);
  }
  return families;
}

}  // namespace tempod::inline server
