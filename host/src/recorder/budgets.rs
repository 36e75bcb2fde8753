//! Keeping a [`Meter`] in step with the ledger.

use runcore::json::Chunk;
use runcore::recorder::{Limit, Meter, Scope};
use runcore::spend::{Money, charges};
use runcore::time::{Clock, Zone};
use runcore::{Result, Text};

use super::describe::query;
use super::follow::{Reached, SHORT_READ_BYTES, read_after};
use crate::backend::Tail;
use crate::spend::{Query, Where};
use crate::{Ledger, now};

/// A limit on each day's spend.
pub(super) struct DailyBudget {
    pub amount: Money,
    pub zone: Zone,
}

/// The budgets that one Recorder watches.
pub(super) struct Budgets {
    ledger: Ledger,
    daily: Option<DailyBudget>,
    today: Option<Scope>,
    meter: Meter,
    /// How far the meter has read the ledger.
    tail: Tail,
    /// The ledger's size, unless somebody else has appended since the meter last read it.
    expected_size: Option<u64>,
    /// The models whose calls have been reported as unpriced.
    unpriced_models: Vec<Text>,
}

impl Budgets {
    pub fn new(ledger: Ledger, daily: Option<DailyBudget>) -> Self {
        Self {
            ledger,
            daily,
            today: None,
            meter: Meter::default(),
            tail: Tail::default(),
            expected_size: None,
            unpriced_models: Vec::new(),
        }
    }

    /// Today's limit, if there is a daily budget.
    pub fn daily_limit(&mut self) -> Option<Limit> {
        let daily = self.daily.as_ref()?;
        let now = now();
        if !self.today.as_ref().is_some_and(|today| today.lasts_at(now)) {
            self.today = Some(Scope::today(&Clock { now, zone: daily.zone.clone() }));
            self.meter.raise_alarm();
        }
        Some(Limit { scope: self.today.clone()?, amount: daily.amount })
    }

    /// Whether any budget is being watched.
    pub fn is_watching(&self) -> bool {
        self.daily.is_some() || !self.meter.is_blank()
    }

    /// Starts on the budget of a new run, which has spent nothing.
    pub fn open(&mut self, id: &Text) -> Result<()> {
        self.catch_up()?;
        self.meter.open(Scope::Tree(id.clone()));
        Ok(())
    }

    /// Notes that there is a new run to watch over.
    pub fn note_new_run(&mut self) {
        self.meter.raise_alarm();
    }

    /// Counts a line that this process has just appended, and says whether it has a price.
    pub fn charge(&mut self, line: &[u8]) -> bool {
        let amount = charges(Chunk::new(line), &self.ledger.pricing).pop().flatten();
        self.meter.charge(amount.unwrap_or_default());
        self.expected_size = self.expected_size.map(|size| size + line.len() as u64);
        amount.is_some()
    }

    /// Says whether this is the first unpriced call of a model.
    pub fn note_unpriced(&mut self, model: &Text) -> bool {
        const MOST_MODELS: usize = 100;
        let is_first = self.unpriced_models.len() < MOST_MODELS && !self.unpriced_models.contains(model);
        if is_first {
            self.unpriced_models.push(model.clone());
        }
        is_first
    }

    /// Whether a watched budget may be spent by now, by anybody.
    pub fn is_alarmed(&mut self) -> Result<bool> {
        self.daily_limit();
        self.catch_up()?;
        Ok(self.meter.is_alarmed())
    }

    /// Says which of these budgets are spent, and watches the others from now on.
    pub fn check(&mut self, limits: &[Limit]) -> Result<Vec<Limit>> {
        if !limits.is_empty() {
            self.catch_up()?;
        }
        self.meter.check(limits, |scope| exact_spend(&self.ledger, scope))
    }

    /// Counts what others have appended.
    fn catch_up(&mut self) -> Result<()> {
        let stream = &self.ledger.ledger;
        let size = stream.lines.size()?;
        if self.expected_size == Some(size) {
            return Ok(());
        }
        let mut appended = Money::ZERO;
        let pricing = &self.ledger.pricing;
        let sum = |chunk: Chunk| charges(chunk, pricing).into_iter().flatten().sum::<Money>();
        let mut tail = self.tail;
        let reached = match self.meter.is_blank() {
            true => Reached::Reset,
            false => read_after(stream, &mut tail, SHORT_READ_BYTES, sum, |amount| appended += amount)?,
        };
        if let Reached::End(_) = reached {
            self.tail = tail;
            self.meter.confirm(appended);
        } else {
            // Fresh readings cost less than the lines between.
            self.tail = stream.end()?.into();
            self.meter = Meter::default();
        }
        self.expected_size = Some(size);
        Ok(())
    }
}

fn exact_spend(ledger: &Ledger, scope: &Scope) -> Result<Money> {
    let query = match *scope {
        Scope::Tree(ref id) => query(Where { run: Some(id.clone()), ..Where::default() }, None),
        Scope::Day { since, until } => Query {
            since: Some((since as f64).into()),
            until: Some((until as f64).into()),
            ..query(Where::default(), None)
        },
    };
    let dollars = ledger.rollup(&query)?.total.amount;
    Ok(Money::from_dollars(dollars.min(Money::MAX_DOLLARS)).unwrap_or_default())
}
