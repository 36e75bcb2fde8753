//! The report's markup. maud escapes all that is put into it.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use runcore_host::Text;
use runcore_host::history::{Row, Tally};
use runcore_host::spend::Group;

use super::charts::{self, Part, Stack};
use super::facts::{Day, Facts};
use super::numbers;
use crate::calendar::Calendar;
use crate::text::{self, DASH};

const MODEL_COLOURS: [&str; 5] = ["series-0", "series-1", "series-2", "series-3", "series-4"];
const OTHER_COLOUR: &str = "other";

/// A longer period is charted by month, since a day's bar would be thinner than a pixel or two.
const MOST_DAILY_BARS: usize = 400;
const LONGEST_TEXT: usize = 120;

/// A way in which a run ends.
struct Outcome {
    name: &'static str,
    colour: &'static str,
    count: fn(&Tally) -> u64,
}

const OUTCOMES: [Outcome; 5] = [
    Outcome { name: "Merged", colour: "merged", count: |tally| tally.merged },
    Outcome { name: "Waiting to merge", colour: "pending", count: |tally| tally.pending },
    Outcome { name: "No change", colour: "none", count: |tally| tally.none },
    Outcome { name: "Refused", colour: "refused", count: |tally| tally.refused },
    Outcome { name: "Failed or rejected", colour: "problems", count: |tally| tally.problems },
];

pub fn render(title: &str, facts: &Facts, calendar: &Calendar) -> Markup {
    let has_calls = facts.spend.total.calls > 0;
    let has_runs = facts.outcomes.total.runs > 0;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (text::clean(title)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { (text::clean(title)) }
                    @if let Some(period) = period(&facts.days) { p { (period) } }
                }
                @if has_calls || has_runs {
                    (figures(facts))
                } @else {
                    section { h2 { "Nothing to report" } p.note { "No run has ended and no call was recorded." } }
                }
                @if has_calls { (spend_over_time(facts)) (spend_by_model(facts)) }
                @if has_runs { (outcomes(facts)) }
                @if !facts.dearest_runs.is_empty() { (dearest_runs(&facts.dearest_runs, calendar)) }
                (footer(facts))
            }
        }
    }
}

fn period(days: &[Day]) -> Option<String> {
    match days {
        [] => None,
        [only] => Some(numbers::date(only.date)),
        [first, .., last] => Some(format!("{} to {}", numbers::date(first.date), numbers::date(last.date))),
    }
}

/// Users' text on one line, or else what stands for its absence.
fn text_or(text: Option<&Text>, otherwise: &str) -> String {
    text.map_or(otherwise.into(), |text| text::truncate(&text::clean(&text.to_str()), LONGEST_TEXT).into_owned())
}

fn figures(facts: &Facts) -> Markup {
    let calls = &facts.spend.total;
    let runs = &facts.outcomes.total;
    let wasted = facts.spend.wasted.amount;
    // Some harnesses keep only a log, whose runs say what they cost.
    let spent = if calls.calls > 0 { calls.known_amount() } else { Some(runs.cost_usd) };
    let merged = runs.merged as f64;
    let basis = match (calls.calls, calls.unpriced_calls) {
        (0, _) => "as the runs report it".into(),
        (all, 0) => numbers::counted(all, "call"),
        (all, unpriced) => format!("{}, {} unpriced", numbers::counted(all, "call"), numbers::count(unpriced)),
    };
    let per_merge = spent.map_or(DASH.into(), |spent| numbers::ratio(spent, merged, numbers::dollars));
    html! {
        dl.figures {
            (figure("Spent", &spent.map_or("unknown".into(), numbers::dollars), &basis))
            @if calls.amount > 0.0 {
                @let share = text::percent(wasted / calls.amount);
                (figure("Wasted", &numbers::dollars(wasted), &format!("{share} of spend")))
            }
            @if runs.runs > 0 {
                @let problems = numbers::count(runs.problems);
                (figure("Runs", &numbers::count(runs.runs), &format!("{problems} failed or rejected")))
                @let rate = text::percent(merged / runs.runs as f64);
                (figure("Merge rate", &rate, &format!("{} merged", numbers::count(runs.merged))))
                (figure("Dollars per merge", &per_merge, "all spend included"))
            }
        }
    }
}

fn figure(name: &str, value: &str, note: &str) -> Markup {
    html! { div { dt { (name) } dd.figure { (value) } dd.note { (note) } } }
}

fn colour_of_rank(rank: usize) -> &'static str {
    MODEL_COLOURS.get(rank).unwrap_or(&OTHER_COLOUR)
}

fn spend_over_time(facts: &Facts) -> Markup {
    let models = &facts.spend.groups;
    let named = &models[..models.len().min(MODEL_COLOURS.len())];
    let is_daily = facts.days.len() <= MOST_DAILY_BARS;
    let in_one_bar = |a: &Day, b: &Day| !is_daily && a.date.first_of_month() == b.date.first_of_month();
    let stacks: Vec<Stack> = facts.days.chunk_by(in_one_bar).map(|days| stack(days, named, is_daily)).collect();
    let heading = if is_daily { "Spend by day" } else { "Spend by month" };
    html! {
        @if !stacks.is_empty() {
            section {
                h2 { (heading) }
                ul.legend {
                    @for (rank, model) in named.iter().enumerate() {
                        li { (charts::swatch(colour_of_rank(rank))) (text_or(model.key.as_ref(), "no model")) }
                    }
                    @if models.len() > named.len() { li { (charts::swatch(OTHER_COLOUR)) "others" } }
                }
                (charts::stacks(&stacks, heading))
            }
        }
    }
}

/// The bar of a day or a month, with a part for each named model and one for the others.
fn stack(days: &[Day], named: &[Group], is_daily: bool) -> Stack {
    let mut parts: Vec<Part> = (0..=named.len()).map(|rank| Part { colour: colour_of_rank(rank), size: 0.0 }).collect();
    for spend in days.iter().flat_map(|day| &day.spend) {
        let rank = named.iter().position(|model| model.key == spend.model).unwrap_or(named.len());
        parts[rank].size += spend.dollars;
    }
    let date = days[0].date;
    let total = numbers::dollars(parts.iter().map(|part| part.size).sum());
    Stack {
        label: if is_daily { numbers::day(date) } else { numbers::month(date) },
        tooltip: format!("{}: {total}", if is_daily { numbers::date(date) } else { numbers::month(date) }),
        parts,
    }
}

fn spend_by_model(facts: &Facts) -> Markup {
    let total = &facts.spend.total;
    let highest = facts.spend.groups.iter().map(|model| model.sums.amount).fold(0.0, f64::max);
    html! {
        section {
            h2 { "Spend by model" }
            table {
                tr {
                    th.name { "Model" } th.bar.minor {} th.number { "Cost" } th.number { "Share" } th.number { "Calls" }
                    @if total.unpriced_calls > 0 { th.number { "Unpriced" } }
                    th.number.minor { "Tokens" }
                }
                @for (rank, Group { key, sums, .. }) in facts.spend.groups.iter().enumerate() {
                    @let cost = sums.known_amount().map_or("unknown".into(), numbers::dollars);
                    @let share = |amount| numbers::ratio(amount, total.amount, text::percent);
                    @let part = Part { colour: colour_of_rank(rank), size: sums.amount };
                    tr {
                        td.words { (text_or(key.as_ref(), "no model")) }
                        td.bar.minor { (charts::bar(&[part], highest, &cost)) }
                        td.number { (cost) }
                        td.number { (sums.known_amount().map_or(DASH.into(), share)) }
                        td.number { (numbers::count(sums.calls)) }
                        @if total.unpriced_calls > 0 { td.number { (numbers::count(sums.unpriced_calls)) } }
                        td.number.minor { (text::tokens(sums.tokens.total())) }
                    }
                }
            }
        }
    }
}

fn outcomes(facts: &Facts) -> Markup {
    let total = &facts.outcomes.total;
    let mut roles = Vec::from_iter(&facts.outcomes.groups);
    roles.sort_by_key(|role| std::cmp::Reverse(role.tally.runs));
    html! {
        section {
            h2 { "Outcomes by role" }
            ul.legend {
                @for outcome in OUTCOMES.iter().filter(|outcome| (outcome.count)(total) > 0) {
                    @let count = numbers::count((outcome.count)(total));
                    li { (charts::swatch(outcome.colour)) (outcome.name) " (" (count) ")" }
                }
            }
            table {
                tr {
                    th.name { "Role" } th.bar {} th.number { "Runs" } th.number.minor { "Merged" }
                    th.number { "Merge rate" } th.number.minor { "Cost" } th.number { "Per merge" }
                }
                @for role in roles { (role_row(&text_or(role.key.as_ref(), "no role"), &role.tally)) }
            }
        }
    }
}

fn role_row(role: &str, tally: &Tally) -> Markup {
    let parts = OUTCOMES.map(|outcome| Part { colour: outcome.colour, size: (outcome.count)(tally) as f64 });
    let counts = OUTCOMES.map(|outcome| format!("{}: {}", outcome.name, numbers::count((outcome.count)(tally))));
    html! {
        tr {
            td.words { (role) }
            td.bar { (charts::bar(&parts, tally.runs as f64, &counts.join(", "))) }
            td.number { (numbers::count(tally.runs)) }
            td.number.minor { (numbers::count(tally.merged)) }
            td.number { (numbers::ratio(tally.merged as f64, tally.runs as f64, text::percent)) }
            td.number.minor { (numbers::dollars(tally.cost_usd)) }
            td.number { (numbers::ratio(tally.cost_usd, tally.merged as f64, numbers::dollars)) }
        }
    }
}

fn dearest_runs(rows: &[Row], calendar: &Calendar) -> Markup {
    html! {
        section {
            h2 { "The dearest runs" }
            table {
                tr { th { "Run" } th.minor { "Ended" } th { "Result" } th { "Detail" } th.number { "Cost" } }
                @for row in rows { (run_row(row, calendar)) }
            }
        }
    }
}

fn run_row(row: &Row, calendar: &Calendar) -> Markup {
    let ended = row.ts.and_then(|ms| calendar.local(ms)).map(|time| numbers::date(time.date()));
    let result = row.result.as_ref().map(|result| Text::from(text::result_label(&result.to_string())));
    html! {
        tr {
            td.words {
                (text_or(row.role.as_ref(), "no role"))
                @if let Some(number) = row.run { " #" (number) }
                @if let Some(id) = &row.run_id { " " code.minor { (text::short_id(&text_or(Some(id), ""))) } }
            }
            td.minor { (ended.as_deref().unwrap_or(DASH)) }
            td { (text_or(result.as_ref(), DASH)) }
            td.words { (text_or(row.error.as_ref().or(row.summary.as_ref()), "")) }
            td.number { (numbers::dollars(row.cost_usd.unwrap_or(0.0))) }
        }
    }
}

fn footer(facts: &Facts) -> Markup {
    let unpriced = facts.spend.total.unpriced_calls;
    let skipped = facts.spend.skipped.count + facts.outcomes.skipped.count;
    html! {
        footer {
            @if facts.outcomes.total.runs > 0 {
                p {
                    "The merge rate is the share of runs whose change merged. "
                    "Spend is wasted if its run failed or was cancelled."
                }
            }
            @if unpriced > 0 {
                p { "The amounts leave out " (numbers::counted(unpriced, "call")) " with no known price." }
            }
            @if skipped > 0 {
                p { "The records have " (numbers::counted(skipped, "damaged part")) " that could not be counted." }
            }
            @if !facts.outcomes.covered {
                p { "The log begins inside this period, so any earlier runs are not counted." }
            }
            p { "Amounts are in US dollars, and days are in " (facts.spend.time_zone) " time. Made by runcore." }
        }
    }
}
