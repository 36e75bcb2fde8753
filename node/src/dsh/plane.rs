//! A dsh registry's memory.

use std::path::Path;
use std::sync::Arc;

use napi_derive::napi;
use runcore::dialect::dsh::{Findings, Purpose, outcome_of};
use runcore::json::Value;
use runcore::registry::Index;
use runcore::{Error, Result, Text};
use runcore_host::Context;
use runcore_host::dialect::dsh::Plane;

use super::io::DshIo;
use super::write::DshWrite;
use crate::bridge::{Answer, Promise, Str, answer, guarded, promise};

/// One registry instance.
#[napi]
pub struct DshPlane(Arc<Plane>);

/// An index that has been read and not yet loaded.
#[napi]
pub struct DshIndex(Option<Arc<Index>>);

fn value_of(json: &str) -> Result<Value> {
    Value::parse(json.as_bytes()).ok_or_else(|| Error::invalid("an argument is not JSON"))
}

/// A plane for the index at this path.
#[napi]
pub fn dsh_plane(file: String, max_records: f64) -> Answer<DshPlane> {
    guarded(|| DshPlane(Plane::new(&Context::default(), Path::new(&file), max_records)))
}

#[napi]
impl DshPlane {
    /// Adds a run, and gives its id.
    #[napi]
    pub fn begin(&self, kind: Str, seed: String, now: f64) -> Answer<String> {
        answer(|| {
            let row = self.0.new_row(kind.into(), &value_of(&seed)?, now);
            let id = row.id.to_string();
            self.0.memory().begin(row);
            Ok(id)
        })
    }

    /// Starts an exclusive `begin`, and gives the run's id.
    #[napi]
    pub fn claim(&self, kind: Str, seed: String, now: f64) -> Answer<String> {
        answer(|| {
            let row = self.0.new_row(kind.into(), &value_of(&seed)?, now);
            let id = row.id.to_string();
            self.0.memory().claim(row)?;
            Ok(id)
        })
    }

    /// Takes on a claimed run that has been stored.
    #[napi]
    pub fn confirm_claim(&self, id: Str) -> Answer<()> {
        guarded(|| self.0.memory().confirm_claim(&id))
    }

    /// Gives up a claim that was refused, or whose write failed.
    #[napi]
    pub fn drop_claim(&self, id: Str) -> Answer<()> {
        guarded(|| self.0.memory().drop_claim(&id))
    }

    /// Sets the stage of an owned running run.
    #[napi]
    pub fn stage(&self, id: Str, change: String) -> Answer<()> {
        answer(|| value_of(&change).map(|change| self.0.memory().stage(&id, &change)))
    }

    /// Ends an owned running run.
    #[napi]
    pub fn settle(&self, id: Str, outcome: String, now: f64) -> Answer<()> {
        answer(|| outcome_of(&value_of(&outcome)?).map(|outcome| self.0.memory().settle(&id, &outcome, now)))
    }

    /// Cancels an owned running run.
    #[napi]
    pub fn cancel(&self, id: Str, now: f64) -> Answer<()> {
        guarded(|| self.0.memory().cancel(&id, now))
    }

    /// Marks owned runs, and says whether anything changed.
    #[napi]
    pub fn supersede(&self, ids: Vec<Str>, now: f64) -> Answer<bool> {
        guarded(|| self.0.memory().supersede(&Vec::from_iter(ids.into_iter().map(Text::from)), now))
    }

    /// Whether this plane began the run.
    #[napi]
    pub fn owns(&self, id: Str) -> Answer<bool> {
        guarded(|| self.0.memory().owns(&id))
    }

    /// The serial number of a run.
    #[napi]
    pub fn find(&self, id: Str) -> Answer<Option<u32>> {
        guarded(|| self.0.memory().find(&id))
    }

    /// The serial number of the run in flight.
    #[napi]
    pub fn in_flight(&self, kind: Option<Str>) -> Answer<Option<u32>> {
        guarded(|| self.0.memory().in_flight(kind.as_deref()))
    }

    /// The latest end.
    #[napi]
    pub fn last_settled_at(&self, kind: Option<Str>) -> Answer<Option<f64>> {
        guarded(|| self.0.memory().last_settled_at(kind.as_deref()))
    }

    /// The serial numbers of the runs within the cap, as JSON.
    #[napi]
    pub fn runs(&self, kind: Option<Str>) -> Answer<Str> {
        guarded(|| {
            let serials = self.0.memory().runs(kind.as_deref());
            Str::json(&Vec::from_iter(serials.into_iter().map(u64::from)))
        })
    }

    /// What must be done to the row objects, as JSON.
    #[napi]
    pub fn take_updates(&self) -> Answer<Option<Str>> {
        guarded(|| self.0.memory().take_updates().map(Str))
    }

    /// Reads the index. Gives `null` if it is damaged.
    #[napi]
    pub fn read(&self, io: &DshIo) -> Promise<Option<DshIndex>> {
        let plane = self.0.clone();
        let io = io.0.clone();
        promise(move || Ok(plane.read(&io)?.map(|index| DshIndex(Some(index)))))
    }

    /// The same, from the text that a host's io has read.
    #[napi]
    pub fn parse(&self, text: Option<String>) -> Answer<Option<DshIndex>> {
        answer(|| Ok(self.0.parse(text.as_ref().map(String::as_bytes))?.map(|index| DshIndex(Some(index)))))
    }

    /// Takes in an index, and gives the write that would put the file right.
    #[napi]
    pub fn load(&self, read: &mut DshIndex, now: f64) -> Answer<DshWrite> {
        answer(|| {
            // The index is freed here, without waiting for the collector.
            let index = read.0.take().ok_or_else(|| Error::invalid("this index has been loaded"))?;
            Ok(self.0.load(&index, now).into())
        })
    }

    /// The write that saves this plane's runs.
    #[napi]
    pub fn save(&self, now: f64) -> Answer<DshWrite> {
        guarded(|| self.0.write(Purpose::Save(Findings::default()), now).into())
    }

    /// The write of an exclusive `begin`.
    #[napi]
    pub fn store_claim(&self, id: Str, now: f64) -> Answer<DshWrite> {
        guarded(|| self.0.write(Purpose::StoreClaim(id.into()), now).into())
    }

    /// The write that marks every run of a kind.
    #[napi]
    pub fn supersede_kind(&self, kind: Str, now: f64) -> Answer<DshWrite> {
        guarded(|| self.0.write(Purpose::SupersedeKind(kind.into()), now).into())
    }

    /// The write that gives a dead owner's run its real result.
    #[napi]
    pub fn recover(&self, id: Str, outcome: String, now: f64) -> Answer<DshWrite> {
        answer(|| {
            let purpose = Purpose::Recover { id: id.into(), outcome: outcome_of(&value_of(&outcome)?)? };
            Ok(self.0.write(purpose, now).into())
        })
    }
}
