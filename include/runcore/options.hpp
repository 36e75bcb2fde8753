// A part of runcore.hpp: options, queries and rows. Each setter stands for the Node API's key of the same name, and
// returns its object: `HistoryQuery().since("7d").last(20)`. The library checks the values when they are passed.

#ifndef RUNCORE_OPTIONS_HPP
#define RUNCORE_OPTIONS_HPP

#include <cstdint>
#include <string>
#include <vector>

#include "json.hpp"

namespace runcore {

using Strings = std::vector<std::string>;

// ---- Logs

// The file is archived once it has `bytes`, and `keep` archives are kept.
class Rotation : public detail::Builder<Rotation> {
 public:
  explicit Rotation(std::uint64_t bytes) { set("bytes", bytes); }
  Rotation &keep(std::uint32_t archives) { return set("keep", archives); }
};

enum class Envelope { flat, versioned };

class LogOptions : public detail::Builder<LogOptions> {
 public:
  LogOptions &envelope(Envelope kind) { return set("envelope", kind == Envelope::flat ? "flat" : "versioned"); }
  LogOptions &rotate(const Rotation &rotation) { return set("rotate", rotation); }
  LogOptions &sync(bool on = true) { return set("sync", on); }
};

// An event to append. `set` adds a field of your own.
class Event : public detail::Builder<Event> {
 public:
  explicit Event(Arg type) { set_text("type", type); }
  Event &source(Arg name) { return set_text("source", name); }
  Event &ts(const Moment &time) { return set("ts", time); }
  using Builder::set;
};

namespace detail {

template <class Self>
class Window : public Builder<Self> {
 public:
  Self &since(const Moment &time) { return this->set("since", time); }
  Self &until(const Moment &time) { return this->set("until", time); }
};

}  // namespace detail

class EventQuery : public detail::Window<EventQuery> {
 public:
  EventQuery &last(std::uint64_t count) { return set("last", count); }
  EventQuery &types(const Strings &names) { return set("types", names); }
  EventQuery &sources(const Strings &names) { return set("sources", names); }
  EventQuery &run_id(Arg id) { return set_text("runId", id); }
  EventQuery &fields(const Strings &names) { return set("fields", names); }
};

// ---- History

// What groups are formed by. A summary and a rollup each take some of these.
enum class By { council, day, host, model, month, op, project, role, run, stage, tag, wave };

enum class ResultClass { changes, merged, none, problems, refused };

namespace detail {

inline const char *word(By by) {
  const char *const words[] = {"council", "day",  "host", "model", "month", "op",
                               "project", "role", "run",  "stage", "tag",   "wave"};
  return words[static_cast<int>(by)];
}

inline const char *word(ResultClass result) {
  const char *const words[] = {"changes", "merged", "none", "problems", "refused"};
  return words[static_cast<int>(result)];
}

template <class Enum>
Strings words(const std::vector<Enum> &values) {
  Strings all;
  for (Enum value : values) all.emplace_back(word(value));
  return all;
}

template <class Self>
class RunsQuery : public Window<Self> {
 public:
  Self &last(std::uint64_t count) { return this->set("last", count); }
  Self &roles(const Strings &names) { return this->set("roles", names); }
  Self &classes(const std::vector<ResultClass> &results) { return this->set("classes", words(results)); }
  Self &models(const Strings &names) { return this->set("models", names); }
  Self &grep(Arg text) { return this->set_text("grep", text); }
  Self &time_zone(Arg name) { return this->set_text("timeZone", name); }
};

}  // namespace detail

class HistoryQuery : public detail::RunsQuery<HistoryQuery> {};

class SummaryQuery : public detail::RunsQuery<SummaryQuery> {
 public:
  SummaryQuery &by(By dimension) { return set("by", detail::word(dimension)); }
  SummaryQuery &by(const std::vector<By> &dimensions) { return set("by", detail::words(dimensions)); }
};

// ---- Spend

// Counts of tokens. No token is in two of them.
class Tokens : public detail::Builder<Tokens> {
 public:
  Tokens &input(std::uint64_t count) { return set("input", count); }
  Tokens &output(std::uint64_t count) { return set("output", count); }
  Tokens &reasoning(std::uint64_t count) { return set("reasoning", count); }
  Tokens &cache_read(std::uint64_t count) { return set("cacheRead", count); }
  Tokens &cache_write(std::uint64_t count) { return set("cacheWrite", count); }
};

// Dollars for one token, or for one web search.
class Price : public detail::Builder<Price> {
 public:
  Price &input(double usd) { return set("input", usd); }
  Price &output(double usd) { return set("output", usd); }
  Price &cache_read(double usd) { return set("cacheRead", usd); }
  Price &cache_write(double usd) { return set("cacheWrite", usd); }
  Price &cache_write_1h(double usd) { return set("cacheWrite1h", usd); }
  Price &web_search(double usd) { return set("webSearch", usd); }
};

// A call to a model, as a row for the ledger. `set` adds a field of your own.
class Call : public detail::Builder<Call> {
 public:
  Call &model(Arg name) { return set_text("model", name); }
  // The JSON text of the usage object that the provider returned.
  Call &usage(std::string_view json) { return set("usage", Json::raw(json)); }
  Call &provider(Arg name) { return set_text("provider", name); }
  Call &service_tier(Arg name) { return set_text("serviceTier", name); }
  Call &tokens(const Tokens &counts) { return set("tokens", counts); }
  Call &cost(double usd) { return set("cost", usd); }
  Call &key(Arg text) { return set_text("key", text); }
  Call &tag(Arg text) { return set_text("tag", text); }
  Call &ts(const Moment &time) { return set("ts", time); }
  using Builder::set;
};

namespace detail {

template <class Self>
class Pricing : public Builder<Self> {
 public:
  // Adds the price of one model.
  Self &price(Arg model, const Price &price) { return this->set("prices", prices_.set(model, price)); }
  // The JSON text of a price list, which replaces the built-in one.
  Self &price_list(std::string_view json) { return this->set("priceList", Json::raw(json)); }

 private:
  Object prices_;
};

}  // namespace detail

class LedgerOptions : public detail::Pricing<LedgerOptions> {};

// Which calls a query takes.
class Where : public detail::Builder<Where> {
 public:
  Where &model(Arg prefix) { return set_text("model", prefix); }
  // A run and its descendants.
  Where &run(Arg id) { return set_text("run", id); }
  // Exactly these runs.
  Where &runs(const Strings &ids) { return set("runs", ids); }
  Where &role(Arg name) { return set_text("role", name); }
  Where &stage(Arg name) { return set_text("stage", name); }
  Where &host(Arg name) { return set_text("host", name); }
  Where &project(Arg name) { return set_text("project", name); }
  Where &tag(Arg name) { return set_text("tag", name); }
  Where &wave(Arg id) { return set_text("wave", id); }
  Where &council(Arg name) { return set_text("council", name); }
  Where &op(Arg name) { return set_text("op", name); }
  Where &failed(bool only = true) { return set("failed", only); }
};

class SpendQuery : public detail::Window<SpendQuery> {
 public:
  SpendQuery &by(By dimension) { return set("by", detail::word(dimension)); }
  SpendQuery &by(const std::vector<By> &dimensions) { return set("by", detail::words(dimensions)); }
  SpendQuery &where(const Where &filters) { return set("where", filters); }
  SpendQuery &time_zone(Arg name) { return set_text("timeZone", name); }
  SpendQuery &budget(double usd) { return set("budget", usd); }
};

// ---- Runs

class RegistryOptions : public detail::Builder<RegistryOptions> {
 public:
  RegistryOptions &max_records(std::uint64_t count) { return set("maxRecords", count); }
  RegistryOptions &lock_timeout(Milliseconds span) { return set("lockTimeoutMs", span.count()); }
};

namespace detail {

template <class Self>
class NewRun : public Builder<Self> {
 public:
  Self &parent_run_id(Arg id) { return this->set_text("parentRunId", id); }
  Self &meta(const Json &value) { return this->set("meta", value); }
  Self &timeout(Milliseconds span) { return this->set("timeoutMs", span.count()); }
  Self &max_concurrent(std::uint64_t count) { return this->set("maxConcurrent", count); }
  Self &detached(bool on = true) { return this->set("detached", on); }
};

inline const char *word(runcore_state state) {
  switch (state) {
    case RUNCORE_RUNNING: return "running";
    case RUNCORE_SUCCEEDED: return "succeeded";
    case RUNCORE_FAILED: return "failed";
    case RUNCORE_CANCELLED: return "cancelled";
    case RUNCORE_STATE_INTERRUPTED: return "interrupted";
  }
  refuse("state: no runcore_state");
}

}  // namespace detail

// For `Registry::begin`.
class BeginOptions : public detail::NewRun<BeginOptions> {
 public:
  BeginOptions &command(Arg text) { return set_text("command", text); }
  BeginOptions &total(std::uint64_t steps) { return set("total", steps); }
};

class RunFilter : public detail::Builder<RunFilter> {
 public:
  RunFilter &kind(Arg name) { return set_text("kind", name); }
  RunFilter &state(runcore_state wanted) { return set("state", detail::word(wanted)); }
};

class Selection : public detail::Builder<Selection> {
 public:
  Selection &ids(const Strings &run_ids) { return set("ids", run_ids); }
  Selection &kind(Arg name) { return set_text("kind", name); }
};

class RecorderOptions : public detail::Pricing<RecorderOptions> {
 public:
  RecorderOptions &rotate(const Rotation &rotation) { return set("rotate", rotation); }
  RecorderOptions &max_records(std::uint64_t count) { return set("maxRecords", count); }
  RecorderOptions &lock_timeout(Milliseconds span) { return set("lockTimeoutMs", span.count()); }
  RecorderOptions &grace(Milliseconds span) { return set("graceMs", span.count()); }
  RecorderOptions &daily_budget_usd(double usd) { return set("dailyBudgetUsd", usd); }
  RecorderOptions &time_zone(Arg name) { return set_text("timeZone", name); }
};

// For `Recorder::begin`.
class Begin : public detail::NewRun<Begin> {
 public:
  explicit Begin(Arg role) { set_text("role", role); }
  Begin &model(Arg name) { return set_text("model", name); }
  Begin &budget_usd(double usd) { return set("budgetUsd", usd); }
  Begin &project(Arg name) { return set_text("project", name); }
  Begin &tag(Arg name) { return set_text("tag", name); }
};

// For `Recorder::prune`, which removes the runs that ended before a time.
class Prune : public detail::Builder<Prune> {
 public:
  explicit Prune(const Moment &before) { set("before", before); }
  Prune &archive(Arg folder) { return set_text("archive", folder); }
  Prune &dry_run(bool on = true) { return set("dryRun", on); }
};

}  // namespace runcore

#endif  // RUNCORE_OPTIONS_HPP
