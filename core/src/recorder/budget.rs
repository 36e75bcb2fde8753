//! Whether a budget is spent, without summing the ledger at every call.
//!
//! A repeated key can only lower a sum. So what a budget had spent at its last exact reading, plus everything that
//! anybody has been charged since, is an upper bound. The ledger is summed again only when that reaches the limit.

use crate::hash::Map;
use crate::spend::Money;
use crate::time::{Clock, HOUR};
use crate::{Error, ErrorCode, Result, Text};

/// The calls that a budget covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// Those of a run and its descendants.
    Tree(Text),
    /// Those of one day, in epoch milliseconds.
    Day {
        /// Its start.
        since: i64,
        /// The start of the next.
        until: i64,
    },
}

impl Scope {
    /// The day that it is by a clock.
    pub fn today(clock: &Clock) -> Self {
        let since = clock.zone.day_start(clock.now);
        // A day has 23 to 25 hours, so 36 hours after its start is always in the next.
        let until = clock.zone.day_start(since + 36.0 * HOUR);
        Self::Day { since: since as i64, until: until as i64 }
    }

    /// Whether a call at this time could be covered.
    pub fn lasts_at(&self, time: f64) -> bool {
        match *self {
            Self::Tree(_) => true,
            Self::Day { since, until } => (since..until).contains(&(time as i64)),
        }
    }
}

/// A budget.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// What it covers.
    pub scope: Scope,
    /// What that may cost.
    pub amount: Money,
}

impl Limit {
    /// Whether it covers every run.
    pub fn is_daily(&self) -> bool {
        matches!(self.scope, Scope::Day { .. })
    }

    /// The error for a run that may not begin, now that this budget is spent.
    pub fn refusal(&self) -> Error {
        let budget = match &self.scope {
            Scope::Tree(id) => format!("the budget of run {id}"),
            Scope::Day { .. } => "the daily budget".into(),
        };
        Error::new(ErrorCode::OverBudget, format!("cannot begin the run: {budget}, ${}, is spent", self.amount))
    }
}

/// A caller's limit in dollars. Fails, naming the option, if it is negative or not a number.
pub fn checked_budget(option: &str, dollars: Option<f64>) -> Result<Option<Money>> {
    let Some(dollars) = dollars else { return Ok(None) };
    crate::registry::check_count(option, dollars)?;
    Ok(Money::from_dollars(dollars.min(Money::MAX_DOLLARS)))
}

/// What a scope had spent, exactly, when the meter stood at `charged`.
#[derive(Clone, Copy, Debug)]
struct Reading {
    spent: Money,
    charged: Money,
}

/// One process's watch over the budgets of its runs.
#[derive(Debug, Default)]
pub struct Meter {
    /// The amounts in the lines of the ledger that have been read.
    confirmed: Money,
    /// The amounts in our own lines after those.
    unconfirmed: Money,
    readings: Map<Scope, Reading>,
    /// No watched budget can be spent while less than this has been charged.
    alarm: Money,
}

impl Meter {
    fn charged(&self) -> Money {
        self.confirmed + self.unconfirmed
    }

    /// Whether it has no reading, so that no charge matters.
    pub fn is_blank(&self) -> bool {
        self.readings.is_empty()
    }

    /// Counts a call that this process has just appended.
    pub fn charge(&mut self, amount: Money) {
        self.unconfirmed += amount;
    }

    /// Counts all lines that were appended since the last call, ours among them.
    pub fn confirm(&mut self, amount: Money) {
        self.confirmed += amount.max(self.unconfirmed);
        self.unconfirmed = Money::ZERO;
    }

    /// Starts on the budget of a new run, which has spent nothing.
    pub fn open(&mut self, scope: Scope) {
        self.readings.insert(scope, Reading { spent: Money::ZERO, charged: self.charged() });
    }

    /// Makes the next [`Meter::is_alarmed`] true, because the watched budgets have changed.
    pub fn raise_alarm(&mut self) {
        self.alarm = Money::ZERO;
    }

    /// Whether one of the watched budgets may be spent.
    pub fn is_alarmed(&self) -> bool {
        self.charged() >= self.alarm
    }

    /// Says which of these budgets are spent, and watches the others from now on. `exact` sums the ledger.
    pub fn check(&mut self, limits: &[Limit], mut exact: impl FnMut(&Scope) -> Result<Money>) -> Result<Vec<Limit>> {
        let charged = self.charged();
        let mut readings = Map::default();
        let mut spent = Vec::new();
        let mut alarm = Money::from_picos(i128::MAX);
        for limit in limits {
            if readings.contains_key(&limit.scope) {
                continue;
            }
            let reading = match self.readings.get(&limit.scope) {
                Some(&reading) if reading.spent + (charged - reading.charged) < limit.amount => reading,
                _ => Reading { spent: exact(&limit.scope)?, charged },
            };
            readings.insert(limit.scope.clone(), reading);
            if reading.spent >= limit.amount {
                spent.push(limit.clone());
            } else {
                alarm = alarm.min(reading.charged + (limit.amount - reading.spent));
            }
        }
        self.readings = readings;
        self.alarm = alarm;
        Ok(spent)
    }
}
