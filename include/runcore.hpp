// runcore for C++17: runcore.h with owning types, string_view and exceptions. That header has the rules, and describes
// each call and field. Handles and answers can be moved but not copied, and threads may share their const methods.
// Options, queries and rows are the types of runcore/options.hpp, or JSON text.

#ifndef RUNCORE_HPP
#define RUNCORE_HPP

#include <chrono>
#include <cstddef>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>

#include "runcore.h"
#include "runcore/base.hpp"
#include "runcore/options.hpp"

namespace runcore {

// A range over the items of a list in an answer. It lives as long as the answer.
template <class Item>
class Items {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = std::remove_const_t<Item>;
    using difference_type = std::ptrdiff_t;
    using pointer = Item *;
    using reference = Item &;

    explicit Iterator(Item *const *at = nullptr) noexcept : at_(at) {}
    Item &operator*() const noexcept { return **at_; }
    Item *operator->() const noexcept { return *at_; }
    Iterator &operator++() noexcept { return *this = Iterator(at_ + 1); }
    Iterator operator++(int) noexcept { return Iterator(at_++); }
    bool operator==(Iterator other) const noexcept { return at_ == other.at_; }
    bool operator!=(Iterator other) const noexcept { return at_ != other.at_; }

   private:
    Item *const *at_;
  };

  Items(Item *const *items, std::size_t count) noexcept : items_(items), count_(count) {}

  std::size_t size() const noexcept { return count_; }
  bool empty() const noexcept { return count_ == 0; }
  Item &operator[](std::size_t index) const noexcept { return *items_[index]; }
  Iterator begin() const noexcept { return Iterator(items_); }
  Iterator end() const noexcept { return Iterator(items_ + count_); }

 private:
  Item *const *items_;
  std::size_t count_;
};

namespace detail {

// What every answer has: the fields of its C struct behind `->`, and all of it as JSON.
template <class T, auto release, auto to_json>
class Fields : public Owner<T, release> {
 public:
  using Owner<T, release>::Owner;

  const T *operator->() const noexcept { return this->get(); }
  std::string_view json() const { return view(ask<runcore_str>(to_json, this->get())); }
};

}  // namespace detail

// An answer that is a range over its items.
template <class T, auto release, auto to_json>
class Answer : public detail::Fields<T, release, to_json> {
 public:
  using Item = std::remove_reference_t<decltype(**T::items)>;
  using Iterator = typename Items<Item>::Iterator;
  using detail::Fields<T, release, to_json>::Fields;

  std::size_t size() const noexcept { return items().size(); }
  bool empty() const noexcept { return items().empty(); }
  Item &operator[](std::size_t index) const noexcept { return items()[index]; }
  Iterator begin() const noexcept { return items().begin(); }
  Iterator end() const noexcept { return items().end(); }

 private:
  Items<Item> items() const noexcept { return {this->get()->items, this->get()->count}; }
};

class Description : public detail::Fields<runcore_description, runcore_description_free, runcore_description_json> {
 public:
  using Fields::Fields;

  Items<const runcore_stage> stages() const noexcept { return {get()->stages, get()->stage_count}; }
  Items<const runcore_run_summary> children() const noexcept { return {get()->children, get()->child_count}; }
  Items<const runcore_merge_attempt> merges() const noexcept { return {get()->merges, get()->merge_count}; }
};

using Pruned = detail::Fields<runcore_pruned, runcore_pruned_free, runcore_pruned_json>;
using Events = Answer<runcore_events, runcore_events_free, runcore_events_json>;
using Rows = Answer<runcore_rows, runcore_rows_free, runcore_rows_json>;
using Summary = Answer<runcore_summary, runcore_summary_free, runcore_summary_json>;
using Rollup = Answer<runcore_rollup, runcore_rollup_free, runcore_rollup_json>;
using Calls = Answer<runcore_calls, runcore_calls_free, runcore_calls_json>;
using Runs = Answer<runcore_runs, runcore_runs_free, runcore_runs_json>;
using Merges = Answer<runcore_merges, runcore_merges_free, runcore_merges_json>;
using Warnings = Answer<runcore_warnings, runcore_warnings_free, runcore_warnings_json>;

inline std::string_view version() noexcept { return runcore_version(); }

class Follower : public detail::Owner<runcore_follower, runcore_follower_free> {
 public:
  using Owner::Owner;

  Events poll(uint64_t max_bytes = 0) { return detail::make<Events>(runcore_follower_poll, get(), max_bytes); }
  std::string cursor() { return std::string(view(detail::ask<runcore_str>(runcore_follower_cursor, get()))); }
};

class EventLog : public detail::Owner<runcore_log, runcore_log_free> {
 public:
  using Owner::Owner;
  explicit EventLog(Arg file, JsonOr<LogOptions> options = {})
      : Owner(detail::ask<c_type *>(runcore_log_new, file, options)) {}
  static EventLog from_bytes(std::string_view bytes) {
    return detail::make<EventLog>(runcore_log_from_bytes, bytes.data(), bytes.size());
  }

  void append(JsonOr<Event> event) const { detail::check(runcore_log_append(get(), event)); }
  Events read(JsonOr<EventQuery> query = {}) const { return detail::make<Events>(runcore_log_read, get(), query); }
  Follower follow(Arg from = {}) const { return detail::make<Follower>(runcore_log_follow, get(), from); }
  Follower follow(Arg from, JsonOr<EventQuery> query) const {
    return detail::make<Follower>(runcore_log_follow_query, get(), from, query);
  }
};

class RowFollower : public detail::Owner<runcore_row_follower, runcore_row_follower_free> {
 public:
  using Owner::Owner;

  Rows poll() { return detail::make<Rows>(runcore_row_follower_poll, get()); }
};

class History : public detail::Owner<runcore_history, runcore_history_free> {
 public:
  using Owner::Owner;
  explicit History(Arg file) : Owner(detail::ask<c_type *>(runcore_history_new, file)) {}
  static History from_bytes(std::string_view bytes) {
    return detail::make<History>(runcore_history_from_bytes, bytes.data(), bytes.size());
  }

  Rows rows(JsonOr<HistoryQuery> query = {}) const { return detail::make<Rows>(runcore_history_rows, get(), query); }
  Summary summary(JsonOr<SummaryQuery> query = {}) const {
    return detail::make<Summary>(runcore_history_summary, get(), query);
  }
  RowFollower follow(JsonOr<HistoryQuery> query = {}) const {
    return detail::make<RowFollower>(runcore_history_follow, get(), query);
  }
};

class Ledger : public detail::Owner<runcore_ledger, runcore_ledger_free> {
 public:
  using Owner::Owner;
  explicit Ledger(Arg file, JsonOr<LedgerOptions> options = {})
      : Owner(detail::ask<c_type *>(runcore_ledger_new, file, options)) {}
  static Ledger from_bytes(std::string_view bytes, JsonOr<LedgerOptions> options = {}) {
    return detail::make<Ledger>(runcore_ledger_from_bytes, bytes.data(), bytes.size(), options);
  }

  void append(JsonOr<Call> row) const { detail::check(runcore_ledger_append(get(), row)); }
  Rollup rollup(JsonOr<SpendQuery> query = {}) const {
    return detail::make<Rollup>(runcore_ledger_rollup, get(), query);
  }
  Calls calls(JsonOr<SpendQuery> query = {}) const { return detail::make<Calls>(runcore_ledger_calls, get(), query); }
};

// If it is destroyed before it has ended, as by an exception, the run fails.
class [[nodiscard]] Run : public detail::Owner<runcore_run, runcore_run_free> {
 public:
  using Owner::Owner;

  std::string_view id() const { return view(detail::ask<runcore_str>(runcore_run_id, get())); }
  void stage(Arg name) const { detail::check(runcore_run_stage(get(), name, nullptr)); }
  void stage(Arg name, runcore_steps progress) const { detail::check(runcore_run_stage(get(), name, &progress)); }
  runcore_stop cancel_requested() const { return detail::ask<runcore_stop>(runcore_run_cancel_requested, get()); }
  void settle(runcore_state state, Arg result_ref = {}, Arg failure = {}) const {
    detail::check(runcore_run_settle(get(), state, result_ref, failure));
  }
};

class Registry : public detail::Owner<runcore_registry, runcore_registry_free> {
 public:
  using Owner::Owner;
  explicit Registry(Arg home, JsonOr<RegistryOptions> options = {})
      : Owner(detail::ask<c_type *>(runcore_registry_new, home, options)) {}

  Run begin(Arg kind, JsonOr<BeginOptions> options = {}) const {
    return detail::make<Run>(runcore_registry_begin, get(), kind, options);
  }
  Runs list(JsonOr<RunFilter> filter = {}) const { return detail::make<Runs>(runcore_registry_list, get(), filter); }
  Runs find(Arg id) const { return detail::make<Runs>(runcore_registry_find, get(), id); }
  Runs wait(Arg id, double timeout_ms = std::numeric_limits<double>::infinity()) const {
    return detail::make<Runs>(runcore_registry_wait, get(), id, timeout_ms);
  }
  Runs wait(Arg id, Milliseconds timeout) const { return wait(id, timeout.count()); }
  void interrupt() const { detail::check(runcore_registry_interrupt(get())); }
  runcore_cancel cancel(Arg id) const { return detail::ask<runcore_cancel>(runcore_registry_cancel, get(), id); }
  std::size_t supersede(JsonOr<Selection> selection) const {
    return detail::ask<std::size_t>(runcore_registry_supersede, get(), selection);
  }
  Warnings take_warnings() const { return detail::make<Warnings>(runcore_registry_take_warnings, get()); }
  void close() const { detail::check(runcore_registry_close(get())); }
};

// If it is destroyed before it has ended, as by an exception, the run fails.
class [[nodiscard]] RecordedRun : public detail::Owner<runcore_recorded_run, runcore_recorded_run_free> {
 public:
  using Owner::Owner;

  std::string_view id() const { return view(detail::ask<runcore_str>(runcore_recorded_run_id, get())); }
  double number() const { return detail::ask<double>(runcore_recorded_run_number, get()); }
  void stage(Arg name) const { detail::check(runcore_recorded_run_stage(get(), name, nullptr)); }
  void stage(Arg name, runcore_steps progress) const {
    detail::check(runcore_recorded_run_stage(get(), name, &progress));
  }
  runcore_stop cancel_requested() const {
    return detail::ask<runcore_stop>(runcore_recorded_run_cancel_requested, get());
  }
  void spend(JsonOr<Call> row) const { detail::check(runcore_recorded_run_spend(get(), row)); }
  Merges end(runcore_state state, Arg commit = {}, Arg summary = {}, Arg error = {}) const {
    return detail::make<Merges>(runcore_recorded_run_end, get(), state, commit, summary, error);
  }
};

// A run that some other handle or process owns. Destroying this leaves the run as it is.
class AttachedRun : public detail::Owner<runcore_attached_run, runcore_attached_run_free> {
 public:
  using Owner::Owner;

  void stage(Arg name) const { detail::check(runcore_attached_run_stage(get(), name, nullptr)); }
  void stage(Arg name, runcore_steps progress) const {
    detail::check(runcore_attached_run_stage(get(), name, &progress));
  }
  void spend(JsonOr<Call> row) const { detail::check(runcore_attached_run_spend(get(), row)); }
};

class Recorder : public detail::Owner<runcore_recorder, runcore_recorder_free> {
 public:
  using Owner::Owner;
  explicit Recorder(Arg home, JsonOr<RecorderOptions> options = {})
      : Owner(detail::ask<c_type *>(runcore_recorder_open, home, options)) {}

  Registry registry() const { return detail::make<Registry>(runcore_recorder_registry, get()); }
  EventLog log() const { return detail::make<EventLog>(runcore_recorder_log, get()); }
  History history() const { return detail::make<History>(runcore_recorder_history, get()); }
  Ledger ledger() const { return detail::make<Ledger>(runcore_recorder_ledger, get()); }

  RecordedRun begin(JsonOr<Begin> options) const {
    return detail::make<RecordedRun>(runcore_recorder_begin, get(), options);
  }
  AttachedRun attach(Arg run_id) const { return detail::make<AttachedRun>(runcore_recorder_attach, get(), run_id); }
  Description describe(Arg run_id) const { return detail::make<Description>(runcore_recorder_describe, get(), run_id); }
  Merges merge_done(Arg run_id) const { return detail::make<Merges>(runcore_recorder_merge_done, get(), run_id); }
  Merges merge_failed(Arg run_id, Arg reason, bool is_final = false) const {
    return detail::make<Merges>(runcore_recorder_merge_failed, get(), run_id, reason, is_final);
  }
  Merges retry_merge(Arg run_id, Arg commit = {}) const {
    return detail::make<Merges>(runcore_recorder_retry_merge, get(), run_id, commit);
  }
  Merges pending_merges() const { return detail::make<Merges>(runcore_recorder_pending_merges, get()); }
  Runs recovered() const { return detail::make<Runs>(runcore_recorder_recovered, get()); }
  Runs reconcile() const { return detail::make<Runs>(runcore_recorder_reconcile, get()); }
  Pruned prune(JsonOr<Prune> options) const { return detail::make<Pruned>(runcore_recorder_prune, get(), options); }
  void close() const { detail::check(runcore_recorder_close(get())); }
};

}  // namespace runcore

#endif  // RUNCORE_HPP
