//! What calls are filtered and grouped by.

use crate::Text;
use crate::names::{Name, Names, trim};

/// A text field of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Column {
    Model,
    Project,
    Op,
    Tag,
    Role,
    Stage,
    Host,
    Wave,
    CouncilRun,
    CouncilName,
    Status,
    /// `runId`, or else the last id of `runPath`.
    Run,
    /// The first ten UTF-16 units of `ts`.
    WrittenDay,
}

impl Column {
    pub const COUNT: usize = Self::WrittenDay as usize + 1;
}

/// The times and text fields of a list of rows, or of subtotals.
#[derive(Debug, Default)]
pub(crate) struct Labels {
    pub names: Names,
    /// One for each row. It is NaN for a row with no valid time.
    pub times: Vec<f64>,
    /// A column ends with the last row that has a value in it.
    columns: [Vec<Name>; Column::COUNT],
}

impl Labels {
    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn reserve(&mut self, rows: usize) {
        self.times.reserve(rows);
    }

    /// Adds a row with no text fields.
    #[inline]
    pub fn push(&mut self, time: f64) {
        self.times.push(time);
    }

    /// Sets a field of the last row.
    #[inline]
    pub fn set(&mut self, column: Column, name: Name) {
        let names = &mut self.columns[column as usize];
        if names.len() + 1 < self.times.len() || names.is_empty() {
            names.reserve(self.times.capacity() - names.len());
            names.resize(self.times.len() - 1, Name::NONE);
        }
        names.push(name);
    }

    #[inline]
    pub fn name(&self, column: Column, row: usize) -> Name {
        self.columns[column as usize].get(row).copied().unwrap_or(Name::NONE)
    }

    pub fn text(&self, column: Column, row: usize) -> Option<&Text> {
        self.names.get(self.name(column, row))
    }

    /// Whether any row has this field.
    pub fn has(&self, column: Column) -> bool {
        !self.columns[column as usize].is_empty()
    }

    /// Gives spare room back, and says how much memory it then takes.
    pub fn trim(&mut self) -> usize {
        self.columns.iter_mut().map(trim).sum::<usize>() + trim(&mut self.times) + self.names.weight()
    }
}
