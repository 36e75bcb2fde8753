//! Fitting columns into the width of a terminal.

use std::borrow::Cow;

use crate::text;

/// The spaces between columns.
pub const GAP: usize = 2;

/// The width of `2027-01-31 12:00:00`, and the part of it that is `01-31 12:00`.
const WHOLE_TIME: usize = 19;
const BRIEF_TIME: std::ops::Range<usize> = 5..16;

/// The width below which cut text says nothing.
const NARROWEST_TEXT: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// How a column gets narrower.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Narrowing {
    Never,
    /// By cutting its text. It goes below this width only once every expendable column has been left out.
    Cut(usize),
    /// By leaving out the year and the seconds.
    BriefTime,
}

pub struct Column {
    pub(super) title: &'static str,
    /// Its name in CSV, if it is there.
    pub(super) csv_title: Option<&'static str>,
    pub(super) is_in_text: bool,
    pub(super) align: Align,
    narrowing: Narrowing,
    /// Its turn to be left out of a narrow table, the lowest first.
    expendable: Option<u8>,
    hides_if_empty: bool,
}

impl Column {
    /// Text that is of no use when cut.
    pub fn fixed(title: &'static str) -> Self {
        Self {
            title,
            csv_title: Some(title),
            is_in_text: true,
            align: Align::Left,
            narrowing: Narrowing::Never,
            expendable: None,
            hides_if_empty: false,
        }
    }

    /// Text that is still useful when cut to this width.
    pub fn text(title: &'static str, useful_width: usize) -> Self {
        Self { narrowing: Narrowing::Cut(useful_width), ..Self::fixed(title) }
    }

    pub fn number(title: &'static str) -> Self {
        Self { align: Align::Right, ..Self::fixed(title) }
    }

    pub fn time(title: &'static str) -> Self {
        Self { narrowing: Narrowing::BriefTime, ..Self::fixed(title) }
    }

    pub fn took() -> Self {
        Self::number("took").in_csv_as("duration_ms")
    }

    pub fn cost() -> Self {
        Self::number("cost").in_csv_as("cost_usd")
    }

    pub fn unpriced() -> Self {
        Self::number("unpriced").in_csv_as("unpriced_calls")
    }

    pub fn csv_only(title: &'static str) -> Self {
        Self { is_in_text: false, ..Self::fixed(title) }
    }

    pub fn in_csv_as(self, title: &'static str) -> Self {
        Self { csv_title: Some(title), ..self }
    }

    pub fn not_in_csv(self) -> Self {
        Self { csv_title: None, ..self }
    }

    pub fn expendable(self, turn: u8) -> Self {
        Self { expendable: Some(turn), ..self }
    }

    pub fn unless_empty(self) -> Self {
        Self { hides_if_empty: true, ..self }
    }

    /// A cell's text in at most this width.
    pub(super) fn shorten<'a>(&self, text: &'a str, width: usize) -> Cow<'a, str> {
        match text.get(BRIEF_TIME) {
            Some(brief) if self.narrowing == Narrowing::BriefTime && text.len() == WHOLE_TIME && width < WHOLE_TIME => {
                brief.into()
            }
            _ => text::truncate(text, width),
        }
    }
}

/// A column's place in a line.
pub struct Slot {
    /// Its index among the table's columns.
    pub column: usize,
    pub width: usize,
    whole_width: usize,
    narrowing: Narrowing,
}

impl Slot {
    pub fn holds(&self, text: &str) -> bool {
        text::width(text) <= self.width
    }

    fn is_cuttable(&self) -> bool {
        matches!(self.narrowing, Narrowing::Cut(_))
    }
}

/// Chooses the columns to show and their widths, given the width of each one's widest cell. Numbers are never cut, so
/// a line may be longer than a tiny `limit`.
pub fn fit(columns: &[Column], widest_cells: &[usize], limit: Option<usize>) -> Vec<Slot> {
    let mut slots = Vec::new();
    for (index, (column, &widest)) in columns.iter().zip(widest_cells).enumerate() {
        if column.is_in_text && (widest > 0 || !column.hides_if_empty) {
            let width = widest.max(column.title.len());
            slots.push(Slot { column: index, width, whole_width: width, narrowing: column.narrowing });
        }
    }
    if let Some(limit) = limit.filter(|&limit| line_width(&slots) > limit) {
        narrow(&mut slots);
        leave_out_expendable(&mut slots, columns, limit);
        cut_widest(&mut slots, limit);
        share_spare_room(&mut slots, limit);
    }
    slots
}

fn line_width(slots: &[Slot]) -> usize {
    slots.iter().map(|slot| slot.width + GAP).sum::<usize>().saturating_sub(GAP)
}

fn narrow(slots: &mut [Slot]) {
    for slot in slots {
        slot.width = slot.width.min(match slot.narrowing {
            Narrowing::Never => slot.width,
            Narrowing::Cut(useful_width) => useful_width,
            Narrowing::BriefTime => BRIEF_TIME.len(),
        });
    }
}

fn leave_out_expendable(slots: &mut Vec<Slot>, columns: &[Column], limit: usize) {
    while line_width(slots) > limit
        && let Some(turn) = slots.iter().filter_map(|slot| columns[slot.column].expendable).min()
    {
        slots.retain(|slot| columns[slot.column].expendable != Some(turn));
    }
}

fn cut_widest(slots: &mut [Slot], limit: usize) {
    for _ in limit..line_width(slots) {
        let cuttable = slots.iter_mut().filter(|slot| slot.is_cuttable() && slot.width > NARROWEST_TEXT);
        if let Some(widest) = cuttable.max_by_key(|slot| slot.width) {
            widest.width -= 1;
        }
    }
}

/// Widens the narrowest cut text, a column at a time, and then restores the times if there is still room.
fn share_spare_room(slots: &mut [Slot], limit: usize) {
    for _ in line_width(slots)..limit {
        let cut = slots.iter_mut().filter(|slot| slot.is_cuttable() && slot.width < slot.whole_width);
        if let Some(narrowest) = cut.min_by_key(|slot| slot.width) {
            narrowest.width += 1;
        }
    }
    if slots.iter().map(|slot| slot.whole_width + GAP).sum::<usize>() <= limit + GAP {
        for slot in slots {
            slot.width = slot.whole_width;
        }
    }
}
