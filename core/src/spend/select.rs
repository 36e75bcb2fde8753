//! Choosing rows by their time and text fields.

use super::{Column, Labels, Where};
use crate::Text;
use crate::names::PerName;
use crate::time::Window;

/// One filter: a row passes if any of these columns has the value.
#[derive(Clone, Debug)]
struct Condition {
    columns: &'static [Column],
    value: Text,
}

impl Condition {
    fn holds(&self, column: Column, text: &Text) -> bool {
        if column == Column::Model { text.starts_with(&self.value) } else { *text == self.value }
    }
}

/// A window, and the filters that need only the row itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub window: Window,
    conditions: Vec<Condition>,
}

impl Selection {
    pub fn new(filter: &Where, window: Window) -> Self {
        let all: [(&'static [Column], &Option<Text>); 9] = [
            (&[Column::Model], &filter.model),
            (&[Column::Wave], &filter.wave),
            (&[Column::CouncilRun, Column::CouncilName], &filter.council),
            (&[Column::Project], &filter.project),
            (&[Column::Op], &filter.op),
            (&[Column::Tag], &filter.tag),
            (&[Column::Role], &filter.role),
            (&[Column::Stage], &filter.stage),
            (&[Column::Host], &filter.host),
        ];
        let given = all.into_iter().filter_map(|(columns, value)| Some(Condition { columns, value: value.clone()? }));
        Self { window, conditions: given.collect() }
    }

    /// The columns that it looks at.
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        self.conditions.iter().flat_map(|condition| condition.columns).copied()
    }

    /// Keeps those of the rows that pass.
    pub fn retain(&self, labels: &Labels, rows: &mut Vec<usize>) {
        if self.window.is_bounded() {
            rows.retain(|&row| self.window.contains(labels.times[row]));
        }
        for condition in &self.conditions {
            let mut known: Vec<_> = condition.columns.iter().map(|_| PerName::new(&labels.names)).collect();
            rows.retain(|&row| {
                condition.columns.iter().zip(&mut known).any(|(&column, known)| {
                    known.get(labels.name(column, row), |text| text.is_some_and(|text| condition.holds(column, text)))
                })
            });
        }
    }
}
