//! The head of a run's account: a label and a value on each line.

use anstyle::Style;
use runcore_host::Text;
use runcore_host::recorder::{Description, RunSpend, RunSummary};
use runcore_host::spend::Sums;

use crate::calendar::Calendar;
use crate::output::{self, BAD, FAINT, HEADING, PLAIN, Screen};
use crate::table::Value;
use crate::text;

/// The longest label, and two spaces.
const LABEL_WIDTH: usize = 9;
/// A longer text is left to `--json`.
const MOST_LINES: usize = 100;

struct Facts<'a> {
    screen: &'a Screen,
    lines: String,
}

impl Facts<'_> {
    /// Adds a value, which keeps its own lines and is wrapped to the screen.
    fn add(&mut self, label: &str, value: &str, style: Style) {
        let room = self.screen.columns.map(|columns| columns.saturating_sub(LABEL_WIDTH).max(10));
        let mut lines = value.trim_end().lines().flat_map(|line| match room {
            Some(room) => text::wrap(&text::truncate(&text::clean(line), room * (MOST_LINES + 1)), room),
            None => vec![text::clean(line).into_owned()],
        });
        let mut shown: Vec<String> = lines.by_ref().take(MOST_LINES).collect();
        if lines.next().is_some() {
            shown.push("… --json has the rest".into());
        }
        for (index, line) in shown.iter().enumerate() {
            let label = format!("{:LABEL_WIDTH$}", if index == 0 { label } else { "" });
            self.lines += &format!("{}{}\n", self.screen.paint(FAINT, &label), self.screen.paint(style, line));
        }
    }

    fn add_text(&mut self, label: &str, value: &Option<Text>, style: Style) {
        if let Some(value) = value {
            self.add(label, &value.to_str(), style);
        }
    }
}

pub fn text(Description { run, meta, spend, .. }: &Description, calendar: &Calendar, screen: &Screen) -> String {
    let mut facts = Facts { screen, lines: String::new() };
    let number = run.run.map(|number| format!(" #{number}")).unwrap_or_default();
    facts.add("run", &format!("{}{number}", run.role), HEADING);
    facts.add("id", &run.run_id.to_str(), PLAIN);
    match &run.result {
        Some(result) => facts.add("result", &text::result_label(&result.to_string()), output::result_style(result)),
        None => facts.add("state", run.state.as_str(), output::state_style(run.state)),
    }
    facts.add_text("error", &run.error, BAD);
    facts.add_text("summary", &run.summary, PLAIN);
    facts.add("time", &time(run, calendar), PLAIN);
    add_spend(&mut facts, spend);
    facts.add_text("model", &run.model, PLAIN);
    facts.add_text("commit", &run.commit, PLAIN);
    facts.add_text("parent", &run.parent_run_id, PLAIN);
    facts.add_text("project", &run.project, PLAIN);
    facts.add_text("tag", &run.tag, PLAIN);
    facts.add_text("host", &run.host, PLAIN);
    if let Some(meta) = meta {
        facts.add("meta", &meta.to_string(), PLAIN);
    }
    facts.lines
}

fn time(run: &RunSummary, calendar: &Calendar) -> String {
    let start = Value::Time(run.started_at).for_people(calendar);
    format!("{} {} {start}", text::span(run.duration_ms), if run.ended_at.is_some() { "from" } else { "since" })
}

fn add_spend(facts: &mut Facts, RunSpend { own, total, budget, .. }: &RunSpend) {
    facts.add("cost", &cost(own), PLAIN);
    if total.calls > own.calls {
        facts.add("tree", &format!("{}, with its descendants", cost(total)), PLAIN);
    }
    if let Some(budget) = budget {
        facts.add("budget", &text::budget(budget), output::budget_style(budget));
    }
}

fn cost(sums: &Sums) -> String {
    let amount = sums.known_amount().map_or("unknown".into(), text::dollars);
    let unpriced = if sums.unpriced_calls > 0 { format!(" ({} unpriced)", sums.unpriced_calls) } else { String::new() };
    let calls = text::counted(sums.calls, "call");
    format!("{amount} for {calls}{unpriced} and {} tokens", text::tokens(sums.tokens.total()))
}
