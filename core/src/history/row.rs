use crate::Text;
use crate::choice::words;
use crate::json::{Field, Printer, Skipped, ToJson};

/// What is shown for a run that has no role.
pub(crate) const NO_ROLE: &[u8] = b"?";

/// What kind of result a run had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Its change merged, or waits to.
    Changes,
    /// It changed nothing, was skipped, or was stopped by its user.
    None,
    /// It refused its task.
    Refused,
    /// Anything else.
    Problems,
}

words!(Class { "changes" => Changes, "merged" => Changes, "none" => None, "refused" => Refused, "problems" => Problems });

impl Class {
    #[inline]
    pub(crate) fn of(result: Option<&[u8]>) -> Self {
        match result {
            Some(b"changed" | b"queued") => Self::Changes,
            Some(b"no_change" | b"skipped" | b"user_aborted") => Self::None,
            Some(b"refused") => Self::Refused,
            _ => Self::Problems,
        }
    }
}

/// One finished run. What the log does not say is `None`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// When it ended, in epoch milliseconds.
    pub ts: Option<f64>,
    /// Who ran it.
    pub role: Option<Text>,
    /// Its number among its role's runs.
    pub run: Option<f64>,
    /// Its id in the registry.
    pub run_id: Option<Text>,
    /// The model that its start names.
    pub model: Option<Text>,
    /// Its result. For a change, that is the merge's verdict, or `queued` while there is none.
    pub result: Option<Text>,
    /// The class of its result.
    pub class: Class,
    /// The time from its start to its end.
    pub duration_ms: Option<f64>,
    /// The tokens it used.
    pub tokens: Option<f64>,
    /// What it cost, in dollars.
    pub cost_usd: Option<f64>,
    /// What it says it did.
    pub summary: Option<Text>,
    /// What it says went wrong.
    pub error: Option<Text>,
    /// The commit that the verdict is about.
    pub commit: Option<Text>,
}

impl Row {
    /// The keys of a row in JSON, in order.
    pub const KEYS: [&str; 13] = [
        "ts",
        "role",
        "run",
        "runId",
        "model",
        "result",
        "class",
        "durationMs",
        "tokens",
        "costUsd",
        "summary",
        "error",
        "commit",
    ];

    /// The values that go with [`Row::KEYS`].
    pub fn values(&self) -> [Field<'_>; 13] {
        let number = |number: Option<f64>| number.map_or(Field::Null, Field::Number);
        [
            number(self.ts),
            Field::from(&self.role),
            number(self.run),
            Field::from(&self.run_id),
            Field::from(&self.model),
            Field::from(&self.result),
            Field::Text(self.class.as_str().as_bytes()),
            number(self.duration_ms),
            number(self.tokens),
            number(self.cost_usd),
            Field::from(&self.summary),
            Field::from(&self.error),
            Field::from(&self.commit),
        ]
    }

    pub(super) fn view(&self) -> RunView<'_> {
        RunView {
            ts: self.ts.map_or(Field::Null, Field::Number),
            role: self.role.as_ref(),
            run: self.run,
            run_id: Field::from(&self.run_id),
            model: self.model.as_ref(),
            result: self.result.as_ref(),
            class: self.class,
            duration_ms: self.duration_ms,
            tokens: self.tokens,
            cost_usd: self.cost_usd,
            summary: Field::from(&self.summary),
            error: Field::from(&self.error),
            commit: Field::from(&self.commit),
        }
    }
}

impl ToJson for Row {
    fn write_json(&self, out: &mut Printer) {
        out.object(|row| _ = row.present(Self::KEYS, self.values()));
    }
}

/// The answer to a history query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rows {
    /// The runs, last in the log first.
    pub rows: Vec<Row>,
    /// False if the log begins after `since`, so that earlier runs of the window may have been rotated out.
    pub covered: bool,
    /// What could not be used in the part of the log that was read.
    pub skipped: Skipped,
}

impl ToJson for Rows {
    fn write_json(&self, out: &mut Printer) {
        out.object(|answer| {
            answer.field("rows", &self.rows).field("covered", &self.covered).field("skipped", &self.skipped);
        });
    }
}

/// A [`Row`] whose text is still where it was read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunView<'a> {
    /// As it was written.
    pub ts: Field<'a>,
    pub role: Option<&'a Text>,
    pub run: Option<f64>,
    pub run_id: Field<'a>,
    pub model: Option<&'a Text>,
    pub result: Option<&'a Text>,
    pub class: Class,
    pub duration_ms: Option<f64>,
    pub tokens: Option<f64>,
    pub cost_usd: Option<f64>,
    pub summary: Field<'a>,
    pub error: Field<'a>,
    pub commit: Field<'a>,
}

impl<'a> RunView<'a> {
    #[inline]
    pub fn shown_role(&self) -> &'a [u8] {
        self.role.map_or(NO_ROLE, |role| role)
    }

    /// When it ended, or NaN.
    #[inline]
    pub fn ms(&self) -> f64 {
        self.ts.number().unwrap_or(f64::NAN)
    }

    pub(super) fn to_row(self) -> Row {
        let owned = |field: Field| field.string().map(|text| Text::from_wtf8(&text));
        Row {
            ts: self.ts.finite(),
            role: self.role.cloned(),
            run: self.run,
            run_id: owned(self.run_id),
            model: self.model.cloned(),
            result: self.result.cloned(),
            class: self.class,
            duration_ms: self.duration_ms,
            tokens: self.tokens,
            cost_usd: self.cost_usd,
            summary: owned(self.summary),
            error: owned(self.error),
            commit: owned(self.commit),
        }
    }
}
