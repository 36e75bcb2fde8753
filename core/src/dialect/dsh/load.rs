//! `load`: a plane renews its copy of other owners' runs, and says what it found.

use std::sync::Arc;

use super::Plane;
use super::plane::Foreign;
use crate::Text;
use crate::json::Field;
use crate::registry::{Entry, Index, Liveness, Outcome, Row, SCHEMA_VERSION};

/// The note of a load that found a damaged file.
pub const NOT_AN_INDEX: &str = "运行索引读不出来（不是 JSON，或没有 runs 数组）—— 上一次的运行历史未知（报告不受影响）";

/// What a load came across.
#[derive(Debug, Default)]
pub struct Findings {
    other_schema: Option<f64>,
    pub(super) orphans: Vec<Text>,
    in_flight_elsewhere: usize,
    settled_by_owner: usize,
    stayed_settled: usize,
}

impl Findings {
    /// Whether the file has to be put right.
    pub fn need_a_write(&self) -> bool {
        !self.orphans.is_empty() || self.stayed_settled > 0
    }

    /// The findings in words, if there are any.
    pub fn note(&self) -> Option<String> {
        let schema = self.other_schema.map(|version| {
            let version = Text::from_wtf8(&Field::Number(version).js_string());
            format!("the index declares schemaVersion {version} while this build writes {SCHEMA_VERSION}")
        });
        let counts = [
            (self.orphans.len(), "run(s) with no live owner were recorded as failed(orphan)"),
            (self.in_flight_elsewhere, "run(s) are in flight in another process sharing this home"),
            (self.settled_by_owner, "run(s) settled by their owner were re-read from the index"),
            (self.stayed_settled, "settled run(s) stayed settled although the index claimed they were running"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}"));
        let parts: Vec<String> = schema.into_iter().chain(counts).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

impl Plane {
    /// Takes in the file.
    pub fn load(&mut self, index: &Index, mut liveness: impl FnMut(&Row) -> Liveness, now: f64) -> Findings {
        let shadowed = index.shadowed.iter().filter(|row| row.is_running() && self.is_foreign(&row.id));
        let mut findings = Findings {
            other_schema: index.schema_version.filter(|&version| version != f64::from(SCHEMA_VERSION)),
            in_flight_elsewhere: shadowed.filter(|row| liveness(row) != Liveness::Dead).count(),
            ..Findings::default()
        };
        for id in self.owned.take_marks(index) {
            self.owned_changed(&id);
        }
        let mut foreign_rows = 0;
        // Most rows are the very ones that the last load saw, in the same order. This is where the next would be.
        let mut next_copy = 0;
        for stored in index.entries.values() {
            let is_unchanged =
                self.foreign.get_index(next_copy).is_some_and(|(_, copy)| Arc::ptr_eq(&copy.row, stored));
            if is_unchanged && !stored.is_running() {
                foreign_rows += 1;
                next_copy += 1;
            } else if self.is_foreign(&stored.id) {
                foreign_rows += 1;
                next_copy = self.foreign.get_index_of(&stored.id).map_or(next_copy, |place| place + 1);
                if stored.is_running() {
                    self.load_running(stored, liveness(stored), &mut findings, now);
                } else {
                    self.load_ended(stored, &mut findings);
                }
            }
        }
        if foreign_rows < self.foreign.len() {
            self.drop_copies_not_in(index);
        }
        findings
    }

    fn load_ended(&mut self, stored: &Arc<Entry>, findings: &mut Findings) {
        if self.foreign.get(&stored.id).is_some_and(|copy| copy.row.is_running()) {
            findings.settled_by_owner += 1;
        }
        self.set_copy(stored.clone(), false);
    }

    fn load_running(&mut self, stored: &Arc<Entry>, owner: Liveness, findings: &mut Findings, now: f64) {
        if owner != Liveness::Dead {
            findings.in_flight_elsewhere += 1;
        }
        match self.foreign.get(&stored.id) {
            Some(copy) if copy.is_settled() => findings.stayed_settled += 1,
            copy if owner == Liveness::Dead => {
                let first_seen_dead = copy.filter(|copy| copy.is_presumed_dead).and_then(|copy| copy.row.ended_at);
                let mut verdict = Row::clone(stored);
                verdict.end(&Outcome::orphan(), first_seen_dead.unwrap_or(now));
                if !stored.is_recorded() {
                    findings.orphans.push(stored.id.clone());
                }
                self.set_copy(Entry::new(verdict), stored.is_recorded());
            }
            _ => self.set_copy(stored.clone(), false),
        }
    }

    /// Makes this the copy of its run. A copy keeps its last pid.
    pub(super) fn set_copy(&mut self, mut row: Arc<Entry>, is_presumed_dead: bool) {
        if row.pid.is_none()
            && let Some(pid) = self.foreign.get(&row.id).and_then(|copy| copy.row.pid)
        {
            row = Entry::new(Row { pid: Some(pid), ..Row::clone(&row) });
        }
        self.mirror.changed(&row);
        self.foreign.insert(row.id.clone(), Foreign { row, is_presumed_dead });
    }

    fn drop_copies_not_in(&mut self, index: &Index) {
        self.foreign.retain(|id, _| {
            let stays = index.get(id).is_some();
            if !stays {
                self.mirror.dropped(id);
            }
            stays
        });
    }
}
