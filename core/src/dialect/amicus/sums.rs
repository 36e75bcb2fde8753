//! amicus's sums, which are JavaScript's: doubles, added in the order of the rows.

use std::ops::Range;
use std::sync::Arc;

use crate::Text;
use crate::json::{Members, Object, Place, Printer, ToJson};
use crate::names::PerName;
use crate::scan::{Flow, Reducer, Route};
use crate::spend::{Column, Grouping, Groups, Labels, Reader, Reading, Row, Rows, Selection, Source, Times, Tokens};
use crate::time::{DAY, Zone};

/// One bucket of a doc.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    amount: f64,
    tokens: [f64; 5],
    pub runs: u64,
    unpriced_rows: u64,
    unattributed_subtree_rows: u64,
    by_source: [u64; 3],
}

impl Sums {
    #[inline]
    fn add(&mut self, row: &Row) {
        let is_unpriced = row.amount.is_nan();
        self.amount += if is_unpriced { 0.0 } else { row.amount };
        for (sum, count) in self.tokens.iter_mut().zip(row.counts) {
            *sum += count;
        }
        self.runs += 1;
        self.unpriced_rows += u64::from(is_unpriced);
        self.unattributed_subtree_rows += u64::from(row.is_partial);
        self.by_source[row.source as usize] += 1;
    }

    fn write_tokens(&self, out: &mut Members) {
        out.key(b"tokens").object(|tokens| {
            for (key, count) in Tokens::KEYS.into_iter().zip(self.tokens) {
                tokens.field(key, &count);
            }
        });
    }

    fn write_counts(&self, out: &mut Members) {
        out.field("runs", &self.runs).field("unpricedRows", &self.unpriced_rows);
        out.field("unattributedSubtreeRows", &self.unattributed_subtree_rows);
    }

    pub fn write(&self, out: &mut Members) {
        out.field("amount", &self.amount);
        self.write_tokens(out);
        self.write_counts(out);
        out.key(b"sourceMix").object(|mix| {
            for source in [Source::Reported, Source::Estimated, Source::Unknown] {
                mix.field(source.as_str(), &self.by_source[source as usize]);
            }
        });
    }
}

/// The rows that a query keeps.
#[derive(Clone, Debug)]
pub(super) struct Filter {
    pub selection: Selection,
    pub only_failed: bool,
    /// The zone of a time with no offset.
    pub zone: Zone,
}

impl Filter {
    pub fn reader(&self, groupings: &[Grouping]) -> Reader {
        let mut columns = vec![Column::Status];
        columns.extend(self.selection.columns());
        columns.extend(groupings.iter().flat_map(|grouping| grouping.columns()));
        columns.sort_unstable();
        columns.dedup();
        let has_window = self.selection.window.is_bounded();
        let times = if has_window { Times::AsJavaScript(self.zone.clone()) } else { Times::Unread };
        // The start of a day, so that later queries can use the blocks that this one has cached.
        let skips_before = self.selection.window.since.map(|since| (since / DAY).floor() * DAY);
        Reader { columns, times, reading: Reading::Literal { skips_before }, links: false, text: false }
    }

    pub fn kept(&self, labels: &Labels) -> Vec<usize> {
        let mut rows = (0..labels.len()).collect();
        self.selection.retain(labels, &mut rows);
        if self.only_failed { failed(labels, &rows) } else { rows }
    }
}

/// Those of the rows that have any status but `complete`.
fn failed(labels: &Labels, rows: &[usize]) -> Vec<usize> {
    let mut known = PerName::new(&labels.names);
    let is_failure = |status: Option<&Text>| status.is_some_and(|status| status != "complete");
    rows.iter().copied().filter(|&row| known.get(labels.name(Column::Status, row), is_failure)).collect()
}

/// The sums of a spend doc while they are added up.
#[derive(Debug)]
pub struct SpendSums {
    filter: Filter,
    grouping: Grouping,
    pub(super) total: Sums,
    pub(super) by_model: Groups<Sums>,
    pub(super) groups: Groups<Sums>,
    wasted: Sums,
    wasted_by_status: Groups<Sums>,
    /// Of how many kept rows the place is wanted.
    rows_to_list: usize,
    listed: Vec<Range<u64>>,
}

const BY_MODEL: Grouping = Grouping::Columns(&[Column::Model]);
const BY_STATUS: Grouping = Grouping::Columns(&[Column::Status]);

impl SpendSums {
    pub(super) fn new(filter: Filter, grouping: Grouping, rows_to_list: usize) -> Self {
        Self {
            filter,
            grouping,
            total: Sums::default(),
            by_model: Groups::new(&[BY_MODEL], Zone::UTC, Some("unknown".into())),
            groups: Groups::new(&[grouping], Zone::UTC, Some("(unattributed)".into())),
            wasted: Sums::default(),
            wasted_by_status: Groups::new(&[BY_STATUS], Zone::UTC, None),
            rows_to_list,
            listed: Vec::new(),
        }
    }

    /// Where the first kept rows are in the file, as far as the query wants them.
    pub fn listed_rows(&self) -> &[Range<u64>] {
        &self.listed
    }

    pub(super) fn write_wasted(&self, out: &mut Printer) {
        let statuses = self.wasted_by_status.sums().iter().enumerate();
        let status = |(group, sums)| Some((self.wasted_by_status.key(group, 0)?.clone(), StatusSums(sums)));
        out.object(|wasted| {
            wasted.field("amount", &self.wasted.amount);
            self.wasted.write_tokens(wasted);
            self.wasted.write_counts(wasted);
            wasted.field("byStatus", &statuses.filter_map(status).collect::<Object<_>>());
        });
    }
}

impl Reducer for SpendSums {
    type Reader = Reader;

    fn reader(&self) -> Reader {
        self.filter.reader(&[BY_MODEL, self.grouping])
    }

    fn route(&self) -> Route {
        Route::Forwards
    }

    fn reduce(&mut self, block: Arc<Rows>, place: Place) -> Flow {
        let Rows { rows, labels, .. } = &*block;
        let kept = self.filter.kept(labels);
        let mut total = self.total;
        for &row in &kept {
            total.add(&rows[row]);
        }
        self.total = total;
        self.by_model.add(labels, &kept, |sums, index| sums.add(&rows[kept[index]]));
        self.groups.add(labels, &kept, |sums, index| sums.add(&rows[kept[index]]));

        let failed = failed(labels, &kept);
        for &row in &failed {
            self.wasted.add(&rows[row]);
        }
        self.wasted_by_status.add(labels, &failed, |sums, index| sums.add(&rows[failed[index]]));

        for &row in kept.iter().take(self.rows_to_list - self.listed.len()) {
            let span = &rows[row].span;
            self.listed.push(place.offset + u64::from(span.start)..place.offset + u64::from(span.end));
        }
        Flow::Continue(())
    }
}

/// Writes groups with the largest amount first, and equal ones in order of first appearance.
pub(super) fn write_ranked(out: &mut Printer, key_name: &'static str, groups: &Groups<Sums>) {
    let mut ranked: Vec<_> = groups.sums().iter().enumerate().collect();
    ranked.sort_by(|(_, a), (_, b)| b.amount.total_cmp(&a.amount));
    let bucket = |(group, sums)| Bucket { key_name, key: groups.key(group, 0), sums };
    out.array(ranked.into_iter().map(bucket));
}

struct Bucket<'a> {
    key_name: &'static str,
    key: Option<&'a Text>,
    sums: &'a Sums,
}

impl ToJson for Bucket<'_> {
    fn write_json(&self, out: &mut Printer) {
        out.object(|bucket| self.sums.write(bucket.field(self.key_name, &self.key)));
    }
}

struct StatusSums<'a>(&'a Sums);

impl ToJson for StatusSums<'_> {
    fn write_json(&self, out: &mut Printer) {
        out.object(|status| self.0.write_counts(status.field("amount", &self.0.amount)));
    }
}
