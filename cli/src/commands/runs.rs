use std::collections::HashMap;
use std::time::Duration;

use clap::Args;
use runcore_host::registry::{Filter, Liveness, Row, RunInfo, State};
use runcore_host::spend::{Dimension, Query, Sums, Where};
use runcore_host::{Ledger, Registry, Text, ToJson};

use crate::args::{self, TableFlags, ZoneFlag};
use crate::calendar::Calendar;
use crate::exit::{Result, Status};
use crate::output::{self, ACCENT, BAD, FAINT, Format, PLAIN, Screen, WARNING};
use crate::records::PathOperand;
use crate::table::{Cell, Column, Table, Value};
use crate::text;

const BAR_CELLS: usize = 10;
const DEEPEST_INDENT: usize = 8;
const REFRESH_PAUSE: Duration = Duration::from_millis(250);

/// The current and recent runs: their stage and cost, and whether their owner is alive
#[derive(Args)]
#[command(after_help = "Children stand under their parent.

Examples:
  runcore runs -f
  runcore runs ~/harness --state running --json
  runcore runs --stuck 30m || echo 'a run needs a look'")]
pub struct Runs {
    #[command(flatten)]
    path: PathOperand,
    /// Only this kind, or role
    #[arg(long, visible_alias = "role", value_parser = args::text)]
    kind: Option<Text>,
    /// Only running, succeeded, failed, cancelled or interrupted
    #[arg(long)]
    state: Option<State>,
    /// Only running runs that have been idle for this long, and exit with 1 if there is one
    #[arg(long, value_name = "TIME", value_parser = args::span)]
    stuck: Option<Duration>,
    /// Keep the table up to date or, in a pipe, print each run again when it changes
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    zone: ZoneFlag,
    #[command(flatten)]
    output: TableFlags,
}

impl Runs {
    pub fn run(&self) -> Result<Status> {
        let (registry, ledger) = self.path.records()?.registry_and_ledger()?;
        let calendar = self.zone.calendar()?;
        let format = self.output.format();
        if self.follow && format == Format::Text && Screen::detect().lines.is_some() {
            return self.redraw(&registry, &ledger, &calendar);
        }
        if self.follow {
            return self.print_changes(&registry, &ledger, &calendar);
        }
        let runs = self.list(&registry)?;
        let status = Status::alert_if(self.stuck.is_some() && !runs.is_empty());
        status.after(match format {
            Format::Json => output::print_json(&runs),
            Format::Text if runs.is_empty() => output::print_line(self.none()),
            format => table(&calendar).print(format, &lines(runs, &ledger)?),
        })
    }

    fn list(&self, registry: &Registry) -> Result<Vec<RunInfo>> {
        let mut runs = registry.list(&Filter { kind: self.kind.clone(), state: self.state })?;
        if let Some(limit) = self.stuck {
            runs.retain(|run| run.idle.is_some_and(|idle| idle >= limit));
        }
        output::report_warnings(registry.take_warnings());
        Ok(runs)
    }

    fn none(&self) -> &'static str {
        if self.stuck.is_some() { "no stuck runs" } else { "no runs" }
    }

    /// Keeps as much of the table on the terminal as fits, with the running runs first.
    fn redraw(&self, registry: &Registry, ledger: &Ledger, calendar: &Calendar) -> Result<Status> {
        const TOP_LEFT: &str = "\x1b[H";
        const ERASE_LINE: &str = "\x1b[2K";
        const ERASE_BELOW: &str = "\x1b[J";
        let mut drawn = String::new();
        loop {
            let screen = Screen::detect();
            let mut runs = self.list(registry)?;
            runs.sort_by_key(|run| !run.row.is_running());
            let whole =
                if runs.is_empty() { self.none().into() } else { table(calendar).text(&lines(runs, ledger)?, &screen) };
            let visible = whole.lines().take(screen.lines.unwrap_or(usize::MAX).saturating_sub(1));
            let frame: String = visible.map(|line| format!("{ERASE_LINE}{line}\n")).collect();
            if frame != drawn {
                output::print(&format!("{TOP_LEFT}{frame}{ERASE_BELOW}"))?;
                drawn = frame;
            }
            std::thread::sleep(REFRESH_PAUSE);
        }
    }

    /// Prints every run, oldest first, and then each one again whenever it changes.
    fn print_changes(&self, registry: &Registry, ledger: &Ledger, calendar: &Calendar) -> Result<Status> {
        let mut table = table(calendar);
        let mut known: HashMap<Text, RunInfo> = HashMap::new();
        loop {
            let runs = self.list(registry)?;
            let is_news = |run: &&RunInfo| known.get(&run.row.id).is_none_or(|before| has_changed(before, run));
            let changed: Vec<RunInfo> = runs.iter().rev().filter(is_news).cloned().collect();
            match self.output.format() {
                Format::Json => output::print_json_lines(&changed)?,
                format => table.print(format, &lines(changed, ledger)?)?,
            }
            known = runs.into_iter().map(|run| (run.row.id.clone(), run)).collect();
            std::thread::sleep(REFRESH_PAUSE);
        }
    }
}

/// Whether more has happened to a run than that time has passed.
fn has_changed(before: &RunInfo, after: &RunInfo) -> bool {
    before.owner != after.owner
        || before.overdue != after.overdue
        || before.row.state != after.row.state
        || before.row.stage != after.row.stage
        || before.row.progress != after.row.progress
        || before.row.cancel_requested_at() != after.row.cancel_requested_at()
}

struct Line {
    run: RunInfo,
    depth: usize,
    /// Its own calls, if it has any.
    spent: Option<Sums>,
}

fn lines(runs: Vec<RunInfo>, ledger: &Ledger) -> Result<Vec<Line>> {
    let spent = spend_of(&runs, ledger)?;
    let line =
        |(run, depth): (&RunInfo, usize)| Line { spent: spent.get(&run.row.id).copied(), run: run.clone(), depth };
    Ok(as_tree(&runs).into_iter().map(line).collect())
}

fn spend_of(runs: &[RunInfo], ledger: &Ledger) -> Result<HashMap<Text, Sums>> {
    if runs.is_empty() {
        return Ok(HashMap::new());
    }
    let filter = Where { runs: Some(runs.iter().map(|run| run.row.id.clone()).collect()), ..Where::default() };
    let rollup = ledger.rollup(&Query { by: Dimension::Run, filter, ..Query::default() })?;
    Ok(rollup.groups.into_iter().filter_map(|group| Some((group.key?, group.sums))).collect())
}

/// Each run with its depth, children after their parent. One whose parent is not listed, or that is its own ancestor,
/// is a root.
fn as_tree(runs: &[RunInfo]) -> Vec<(&RunInfo, usize)> {
    let mut children: HashMap<&Text, Vec<&RunInfo>> = runs.iter().map(|run| (&run.row.id, Vec::new())).collect();
    let mut roots = Vec::new();
    for run in runs {
        let siblings = run.row.parent_run_id.as_ref().and_then(|parent| children.get_mut(parent));
        siblings.unwrap_or(&mut roots).push(run);
    }
    // Every run is tried after the roots, to reach those in a loop of parents.
    let mut stack: Vec<(&RunInfo, usize)> = roots.into_iter().chain(runs).rev().map(|run| (run, 0)).collect();
    let mut tree = Vec::new();
    while let Some((run, depth)) = stack.pop() {
        if let Some(own) = children.remove(&run.row.id) {
            tree.push((run, depth));
            stack.extend(own.into_iter().rev().map(|child| (child, depth + 1)));
        }
    }
    tree
}

fn table(calendar: &Calendar) -> Table<'_, Line> {
    let mut table = Table::<Line>::new(calendar);
    table.add(Column::fixed("id"), |line| {
        let indent = match line.depth.min(DEEPEST_INDENT) {
            0 => String::new(),
            depth => format!("{}└ ", "  ".repeat(depth - 1)),
        };
        let id = &line.run.row.id;
        Cell::labelled(indent + &text::short_id(&id.to_str()), id)
    });
    table.add(Column::csv_only("parent_id"), |line| Cell::optional_text(line.run.row.parent_run_id.as_ref()));
    table.add(Column::text("kind", 12), |line| Cell::text(&line.run.row.kind));
    table.add(Column::fixed("run").unless_empty().expendable(8), |line| Cell::run_number(line.run.row.run_number()));
    table.add(Column::fixed("state"), |line| state_cell(&line.run));
    table.add(Column::csv_only("overdue"), |line| Cell::text(line.run.overdue));
    table.add(Column::text("stage", 12).unless_empty().expendable(7), |line| {
        let stage = line.run.row.stage.as_ref();
        Cell::optional_text(stage.map(|stage| stage.as_text().map_or_else(|| stage.to_json(), Text::to_string)))
    });
    table.add(Column::fixed("progress").unless_empty().expendable(2), |line| progress_cell(&line.run.row));
    table.add(Column::fixed("owner").unless_empty().expendable(3), |line| {
        let style = if line.run.owner == Some(Liveness::Dead) { BAD } else { PLAIN };
        Cell::optional_text(line.run.owner.map(Liveness::as_str)).styled(style)
    });
    table.add(Column::number("idle").in_csv_as("idle_ms").unless_empty().expendable(6), |line| {
        Cell::optional(line.run.idle.map(|idle| Value::Span(idle.as_millis() as f64)))
    });
    table.add(Column::time("started").expendable(1), |line| Cell::time(Some(line.run.row.started_at)));
    table.add(Column::took().expendable(5), |line| Cell::if_known(duration_ms(&line.run).map(Value::Span)));
    table.add(Column::cost().unless_empty(), |line| {
        line.spent.map_or(Cell::EMPTY, |sums| Cell::cost(sums.known_amount()))
    });
    table.add(Column::unpriced().unless_empty(), |line| {
        Cell::unpriced(line.spent.map_or(0, |sums| sums.unpriced_calls))
    });
    table.add(Column::text("detail", 16).unless_empty().expendable(4), |line| detail_cell(&line.run.row));
    table
}

fn state_cell(RunInfo { row, overdue, .. }: &RunInfo) -> Cell {
    if *overdue {
        Cell::labelled("running, overdue", row.state.as_str()).styled(WARNING)
    } else {
        Cell::text(row.state.as_str()).styled(output::state_style(row.state))
    }
}

fn progress_cell(row: &Row) -> Cell {
    let Some(progress) = &row.progress else { return Cell::EMPTY };
    let [done, total] = [&progress.done, &progress.total].map(|steps| steps.as_ref()?.as_number());
    let (Some(done), Some(total)) = (done, total) else { return Cell::EMPTY };
    let label = format!("{} {done}/{total}", text::bar(done / total, BAR_CELLS));
    // A spreadsheet would take `1/2` for a date.
    let cell = Cell::labelled(label, format!("{done} of {total}"));
    cell.styled(if row.is_running() { ACCENT } else { FAINT })
}

fn duration_ms(run: &RunInfo) -> Option<f64> {
    let end = match run.owner {
        _ if run.row.is_running() => runcore_host::now(),
        // When the run of a dead owner really stopped is not known.
        Some(_) => return None,
        None => run.row.ended_at?,
    };
    Some((end - run.row.started_at).max(0.0))
}

fn detail_cell(row: &Row) -> Cell {
    let mut parts = Vec::new();
    if row.superseded_at.is_some() {
        parts.push("superseded".into());
    }
    if row.is_running() && row.cancel_requested_at().is_some() {
        parts.push("cancel requested".into());
    }
    parts.extend(row.failure.as_ref().or(row.result_ref.as_ref()).map(Text::to_str));
    let detail = parts.join("; ");
    if row.state == State::Failed && row.failure.is_some() { Cell::error(detail) } else { Cell::text(detail) }
}
