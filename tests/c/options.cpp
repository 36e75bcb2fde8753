// Each setter of runcore/options.hpp. The library refuses a key that it does not know, so a call that returns shows
// that its keys are right.

#include "check.h"

#include <runcore.hpp>

using namespace std::literals;
using namespace runcore;

template <class Function>
static bool is_refused(Function call, runcore_status status = RUNCORE_INVALID_ARGUMENT) {
  try {
    call();
  } catch (const Error &error) {
    return error.status == status;
  }
  return false;
}

static bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

static void values_become_json() {
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  CHECK(Json(1234.1).text() == "1234.1" && Json(0.1 + 0.2).text() == "0.30000000000000004");
  CHECK(Json(1234567).text() == "1234567");
  std::locale::global(before);

  auto object = Object().set("n", 1).set("a\"b", "\", \"c\": 1").set("list", std::vector{true, false});
  object.set("n", 2);
  CHECK(object.json() == R"({"n":2,"a\"b":"\", \"c\": 1","list":[true,false]})");
  CHECK(Object().set("in", Object().set("none", nullptr)).json() == R"({"in":{"none":null}})");
  CHECK(is_refused([] { Call().cost(NAN); }));
  CHECK(is_refused([] { Begin("a\0b"s); }));
  CHECK(is_refused([] { Begin("\xff"); }));
}

static void logs() {
  const EventLog log("events.jsonl", LogOptions().envelope(Envelope::flat).rotate(Rotation(1 << 20).keep(2)).sync());
  auto follower = log.follow("end", EventQuery().sources({"qa"}).fields({"n"}));
  const auto now = std::chrono::system_clock::now();
  log.append(Event("note").source("qa").ts(now - 2h).set("n", 1).set("runId", "r"));
  log.append(Event("note").source("ci").set("n", 2));
  CHECK(log.read(EventQuery().since(now - 3h).until("1h").types({"note", "other"}).run_id("r")).size() == 1);
  CHECK(view(log.read(EventQuery().since(0).last(1))[0].source) == "ci");
  const auto followed = follower.poll();
  CHECK(followed.size() == 1 && view(followed[0].json) == R"({"n":1})");
  CHECK(log.read({}).size() == 2);
}

static void ledgers() {
  auto price = Price().input(1e-6).output(2e-6).cache_read(3e-6).cache_write(4e-6);
  price.cache_write_1h(5e-6).web_search(0.01);
  const Ledger ledger("spend.jsonl", LedgerOptions().price("small", price).price("large", Price().input(10e-6)));
  const auto tokens = Tokens().input(1).output(1).reasoning(1).cache_read(1).cache_write(1);
  ledger.append(Call().model("small").tokens(tokens).key("k").tag("nightly").ts("2026-10-01T12:00:00Z"));
  ledger.append(Call().model("large").usage(R"({"input_tokens": 2, "output_tokens": 0})").provider("anthropic"));
  ledger.append(Call().model("other").service_tier("flex").cost(0.25).set("role", "qa"));
  CHECK(ledger.rollup()->total->amount == 0.250032);
  CHECK(ledger.calls(SpendQuery().where(Where().model("large")))[0].input_tokens == 2);

  const auto october = ledger.rollup(SpendQuery().by(By::month).until("2026-10-02").time_zone("UTC").budget(20e-6));
  CHECK(view(october[0].key) == "2026-10" && october->budget_remaining == 8e-6);
  CHECK(ledger.rollup(SpendQuery().by({By::tag, By::role})).size() == 3);
  for (By by : {By::council, By::day, By::host, By::model, By::op, By::project, By::run, By::stage, By::wave}) {
    CHECK(ledger.rollup(SpendQuery().by(by).where(Where().model("sm").tag("nightly"))).size() == 1);
  }
  const auto nothing = Where().run("r").runs({"r"}).role("r").stage("s").host("h").project("p").failed();
  CHECK(ledger.rollup(SpendQuery().where(nothing)).empty());
  CHECK(ledger.rollup(SpendQuery().where(Where().wave("w").council("c").op("o"))).empty());
  CHECK(is_refused([] { Ledger::from_bytes("", LedgerOptions().price_list("7")); }));
}

static void registries() {
  const Registry registry("home", RegistryOptions().max_records(5).lock_timeout(2s));
  const auto parent = registry.begin("merge", BeginOptions().command("scan").total(3).meta(Object().set("n", 7)));
  const auto child = registry.begin("check", BeginOptions().parent_run_id(parent.id()).timeout(1min));
  CHECK(has(registry.wait(parent.id(), 1ms).json(), R"("meta":{"n":7})"));
  child.settle(RUNCORE_STATE_INTERRUPTED);
  CHECK(registry.list(RunFilter().kind("check").state(RUNCORE_STATE_INTERRUPTED)).size() == 1);
  CHECK(registry.supersede(Selection().ids({std::string(child.id())}).kind("check")) == 1);
}

static void recorders() {
  const auto options = RecorderOptions().price("m", Price().input(0.0005)).rotate(Rotation(1 << 20)).max_records(9);
  const Recorder recorder("records", options);
  const auto run = recorder.begin(Begin("say \"when\"").model("m"));
  run.spend(Call().tokens(Tokens().input(3000)));
  run.end(RUNCORE_SUCCEEDED, {}, "tidy up");

  const auto query = HistoryQuery().roles({"say \"when\""}).models({"m"}).grep("tidy").since("today").time_zone("UTC");
  CHECK(recorder.history().rows(query)[0].cost_usd == 1.5);
  const auto others = {ResultClass::changes, ResultClass::merged, ResultClass::problems, ResultClass::refused};
  CHECK(recorder.history().rows(HistoryQuery().classes(others).last(5)).empty());
  CHECK(view(recorder.history().summary(SummaryQuery().classes({ResultClass::none}).by(By::model))[0].key) == "m");
  CHECK(recorder.history().summary(SummaryQuery().by({By::role, By::day})).size() == 1);
}

static void limits_and_accounts() {
  const Recorder recorder("limited", RecorderOptions().daily_budget_usd(100).time_zone("Asia/Tokyo").lock_timeout(5s));
  const auto run = recorder.begin(Begin("lead").budget_usd(1).max_concurrent(1).project("p").tag("t").meta(7));
  CHECK(is_refused([&] { (void)recorder.begin(Begin("lead").max_concurrent(1)); }, RUNCORE_BUSY));
  const auto child = recorder.begin(Begin("helper").parent_run_id(run.id()).detached());

  const auto attached = recorder.attach(run.id());
  attached.stage("plan");
  attached.stage("edit", {1, 2});
  attached.spend(Call().model("m").cost(0.5));
  run.spend(Call().model("m").cost(0.75));
  CHECK(run.cancel_requested() == RUNCORE_STOP_OVER_BUDGET);
  CHECK(is_refused([&] { (void)recorder.begin(Begin("late").parent_run_id(run.id())); }, RUNCORE_OVER_BUDGET));
  run.end(RUNCORE_SUCCEEDED, "c0ffee");

  const auto account = recorder.describe(run.id());
  CHECK(view(account->run->project) == "p" && view(account->run->tag) == "t" && view(account->meta) == "7");
  CHECK(account->budget_remaining == -0.25 && has(account.json(), R"("stages":[)"));
  std::string stages;
  for (auto &stage : account.stages()) stages += view(stage.name);
  CHECK(stages == "planedit" && view(account.children()[0].run_id) == child.id());
  CHECK(account.merges().size() == 1 && view(account.merges()[0].commit) == "c0ffee");
}

static void pruning() {
  const Recorder recorder("pruned", RecorderOptions().grace(10s));
  recorder.begin(Begin("old")).end(RUNCORE_FAILED);
  const auto later = std::chrono::system_clock::now() + 1h;
  CHECK(recorder.prune(Prune(later).dry_run())->runs == 1 && recorder.history().rows().size() == 1);
  CHECK(has(recorder.prune(Prune(later).archive("attic")).json(), R"("runs":1)"));
  CHECK(recorder.history().rows().empty() && History("attic/events.jsonl").rows().size() == 1);
}

int main() {
  values_become_json();
  logs();
  ledgers();
  registries();
  recorders();
  limits_and_accounts();
  pruning();
}
