//! Bringing the index up to date with the log.

use std::collections::VecDeque;

use super::ending::end_as_logged;
use super::plain_runs::{EVICTED_EVENT, evicted_row};
use super::record::{is_open_in_log, note_open_in_log};
use super::{Counters, Record};
use crate::Text;
use crate::event::{Event, Policy, Reader};
use crate::hash::Map;
use crate::json::{Chunk, Field, Scanner, Value};
use crate::prune::RUN_NUMBER_EVENT;
use crate::registry::{Index, Outcome, Progress, Row};
use crate::scan::BlockReader;

/// The top-level key of the index that says how far its rows have followed the log.
const FOLLOWED_TO: &str = "logCursor";

/// The place in the log up to which an index reflects it, in a form that the log's keeper chose.
pub fn followed_to(index: &Index) -> Option<&Text> {
    index.other.get(FOLLOWED_TO).and_then(Value::as_text).filter(|_| Counters::are_in(index))
}

/// Whether a row has ended, but no replay has seen its end. In an index that is up to date, this means that the log
/// has lost the end, as when it was restored from an older backup.
pub fn is_end_unlogged(row: &Row) -> bool {
    !row.is_running() && is_open_in_log(row)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Start,
    Stage,
    End,
    Eviction,
    /// Anything else. What is left of pruned runs still counts for their numbers.
    Other,
}

/// An event that tells of a run's row or of its number.
#[derive(Clone, Debug)]
pub struct RunEvent {
    step: Step,
    run_id: Option<Text>,
    role: Text,
    number: Option<u64>,
    event: Event,
}

impl RunEvent {
    fn all(events: impl IntoIterator<Item = Event>) -> Vec<Self> {
        let mut scanner = Scanner::new(["type", "source", "runId", "run"]);
        let read = |event: Event| {
            let [kind, source, run_id, number] = scanner.fields(event.exact_json())?;
            let text = |field: Field| field.string().map(|text| Text::from_wtf8(&text));
            let step = match kind.string().as_deref() {
                Some(b"run_start") => Step::Start,
                Some(b"run_stage") => Step::Stage,
                Some(b"run_end") => Step::End,
                Some(kind) if kind == EVICTED_EVENT.as_bytes() => Step::Eviction,
                _ => Step::Other,
            };
            let number = number.finite().map(|number| number as u64);
            Some(Self { step, run_id: text(run_id), role: text(source)?, number, event })
        };
        events.into_iter().filter_map(read).collect()
    }

    fn value(&self) -> Value {
        Value::parse(self.event.exact_json()).unwrap_or_default()
    }
}

/// Finds the [`RunEvent`]s in a block of the log.
#[derive(Clone, Debug)]
pub struct RunEventReader(Reader);

impl Default for RunEventReader {
    fn default() -> Self {
        let types = ["run_start", "run_stage", "run_end", RUN_NUMBER_EVENT].map(Text::from);
        Self(Reader { types: Some(types.into()), ..Reader::new(Policy::GENERAL) })
    }
}

impl BlockReader for RunEventReader {
    type Block = Vec<RunEvent>;

    fn read(&self, chunk: Chunk) -> Vec<RunEvent> {
        RunEvent::all(self.0.read(chunk).into_events())
    }
}

/// The events that decide one run's row.
#[derive(Debug, Default)]
struct Story {
    /// Its place among a replay's new runs, from 1. It is 0 for one that was running in the index, which is never
    /// forgotten.
    order: usize,
    start: Option<RunEvent>,
    /// The last stage that gave progress, if a later one gave none.
    progress: Option<RunEvent>,
    stage: Option<RunEvent>,
    end: Option<RunEvent>,
}

impl Story {
    /// Takes the next event. A run starts once and ends once, whatever else the log may say.
    fn take(&mut self, event: RunEvent) {
        match event.step {
            Step::Start if self.start.is_none() => self.start = Some(event),
            Step::Stage if self.end.is_none() => {
                if let Some(earlier) = self.stage.replace(event)
                    && earlier.event.get("total").finite().is_some()
                {
                    self.progress = Some(earlier);
                }
            }
            Step::End if self.end.is_none() => self.end = Some(event),
            _ => {}
        }
    }

    /// The row that it tells of, if it has a start.
    fn row(&self, id: &Text) -> Option<Row> {
        let start = self.start.as_ref()?;
        let Value::Object(keys) = start.value() else { return None };
        let mut row = Record::row_of_start(id.clone(), start.role.clone(), &keys);
        self.update(&mut row);
        Some(row)
    }

    fn update(&self, row: &mut Row) {
        if row.is_running() {
            for stage in self.progress.iter().chain(&self.stage) {
                enter_stage(row, &stage.value());
            }
        }
        if let Some(end) = &self.end {
            end_as_logged(row, &end.value());
            note_open_in_log(row, false);
        } else if self.start.is_some() {
            note_open_in_log(row, true);
        }
    }
}

fn enter_stage(row: &mut Row, event: &Value) {
    row.stage = event.get("stage").cloned();
    if event.get("total").is_some() {
        row.progress = Progress::copied_from(event);
    }
    if let Some(time) = event.get("ts").and_then(Value::as_number) {
        row.note_activity(time);
    }
}

/// The row of a run that the index may no longer have, from all of its events in the log.
pub fn row_in_log(id: &Text, events: impl IntoIterator<Item = Event>) -> Option<Row> {
    let events = RunEvent::all(events);
    let eviction = events.iter().rfind(|event| event.step == Step::Eviction);
    if let Some(row) = eviction.and_then(|eviction| evicted_row(&eviction.event)).filter(|row| row.id == *id) {
        return Some(row);
    }
    let mut story = Story::default();
    for event in events {
        story.take(event);
    }
    story.row(id).or_else(|| {
        // Its start was never logged, or was in an archive that is gone.
        let end = story.end.as_ref()?;
        let Value::Object(keys) = end.value() else { return None };
        let mut row = Record::row_of_start(id.clone(), end.role.clone(), &keys);
        row.started_at -= keys.get("durationMs").and_then(Value::as_number).unwrap_or(0.0);
        story.update(&mut row);
        Some(row)
    })
}

/// Brings a stored row into line with what [`row_in_log`] gave, and keeps what only the index has.
pub fn take_from_log(row: &mut Row, logged: Option<&Row>) {
    if let Some(logged) = logged
        && let Some(ended_at) = logged.ended_at
    {
        let outcome =
            Outcome { state: logged.state, result_ref: logged.result_ref.clone(), failure: logged.failure.clone() };
        row.end(&outcome, ended_at);
    }
    note_open_in_log(row, logged.is_some_and(Row::is_running));
}

/// What to do with an open run whose start names no owner. An earlier version logged it, or the harness itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownerless {
    /// It may still be running.
    Leave,
    /// Nobody is left who could end it. It gets a row, which is then an orphan.
    Adopt,
}

/// What a stretch of the log says about runs. Its size does not grow with the length of the stretch.
#[derive(Debug)]
pub struct Replay {
    /// Whether the stretch begins where the log does.
    is_whole: bool,
    /// How many ended runs of each role are remembered.
    cap: usize,
    counters: Counters,
    stories: Map<Text, Story>,
    /// How many runs have started in the stretch that were not running in the index.
    new_runs: usize,
    /// For each role, those of them that have ended, oldest first.
    ended: Map<Text, VecDeque<Text>>,
}

impl Replay {
    /// A replay of the whole log for this index.
    pub fn of_whole_log(index: &Index, cap: usize) -> Self {
        let watched = index.rows().filter(|row| row.is_running() || is_end_unlogged(row));
        let stories = watched.map(|row| (row.id.clone(), Story::default())).collect();
        Self { is_whole: true, cap, counters: Counters::default(), stories, new_runs: 0, ended: Map::default() }
    }

    /// A replay of the lines that this index has not followed.
    pub fn of_rest(index: &Index, cap: usize) -> Self {
        Self { is_whole: false, ..Self::of_whole_log(index, cap) }
    }

    /// The highest run numbers in the stretch.
    #[doc(hidden)]
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Takes the next events. Taking some of them twice does no harm.
    pub fn take(&mut self, events: Vec<RunEvent>) {
        for event in events {
            if let Some(number) = event.number {
                self.counters.raise(&event.role, number);
            }
            let Some(id) = event.run_id.clone() else { continue };
            if event.step == Step::Start && !self.stories.contains_key(&id) {
                self.new_runs += 1;
                self.stories.insert(id.clone(), Story { order: self.new_runs, ..Story::default() });
            }
            let Some(story) = self.stories.get_mut(&id) else { continue };
            if event.step == Step::End && story.end.is_none() && story.order > 0 {
                let role = event.role.clone();
                story.take(event);
                self.note_end(role, id);
            } else {
                story.take(event);
            }
        }
    }

    /// Notes that a new run has ended, and forgets the oldest of its role if that makes more than the cap.
    fn note_end(&mut self, role: Text, id: Text) {
        let ended = self.ended.entry(role).or_default();
        ended.push_back(id);
        if ended.len() > self.cap
            && let Some(oldest) = ended.pop_front()
        {
            self.stories.remove(&oldest);
        }
    }

    /// Whether the stretch could change an index.
    pub fn has_news(&self) -> bool {
        self.is_whole
            || self.new_runs > 0
            || self.stories.values().any(|story| story.stage.is_some() || story.end.is_some())
    }

    /// Changes the rows and the run numbers of an index to what the log says, and notes that it has followed the log to
    /// `cursor`.
    pub fn apply(&self, index: &mut Index, ownerless: Ownerless, cursor: Text) {
        let mut counters = Counters::stored(index);
        let mut stories = Vec::from_iter(&self.stories);
        stories.sort_unstable_by_key(|(_, story)| story.order);
        for (id, story) in stories {
            let updated = match index.get(id) {
                Some(stored) if stored.is_recorded() => self.updated(stored, story),
                // A writer that does not know our keys has dropped them.
                Some(stored) => story.row(id).filter(|row| row.owner_lock().is_some()).map(|row| row.laid_over(stored)),
                None => story.row(id).filter(|row| is_missed(row, &counters, ownerless)),
            };
            if let Some(row) = updated {
                index.put(row);
            }
        }
        counters.merge(&self.counters);
        if self.is_whole {
            // The log may not have these runs.
            for row in index.rows() {
                if let Some(number) = row.run_number().filter(|_| counters.highest(&row.kind).is_some()) {
                    counters.raise(&row.kind, number);
                }
            }
        }
        counters.store(index);
        index.other.set(FOLLOWED_TO, cursor);
    }

    /// A stored row after its story, if that changes it.
    fn updated(&self, stored: &Row, story: &Story) -> Option<Row> {
        let is_start_lost = self.is_whole && story.start.is_none();
        if !is_start_lost && story.start.is_none() && story.stage.is_none() && story.end.is_none() {
            return None;
        }
        let mut row = stored.clone();
        if is_start_lost {
            note_open_in_log(&mut row, false);
        }
        story.update(&mut row);
        (row != *stored).then_some(row)
    }
}

/// Whether a run that only the log has belongs in the index. An ended one does not if the index has had it before.
fn is_missed(row: &Row, counters: &Counters, ownerless: Ownerless) -> bool {
    let Some(number) = row.run_number().filter(|&number| number > 0) else { return false };
    if row.is_running() {
        row.owner_lock().is_some() || ownerless == Ownerless::Adopt
    } else {
        counters.highest(&row.kind).is_some_and(|highest| number > highest)
    }
}
