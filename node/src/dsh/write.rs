//! One write of a dsh registry.

use std::sync::{Arc, Mutex};

use napi_derive::napi;
use runcore::dialect::dsh::Findings;
use runcore_host::dialect::dsh::Write;

use super::io::{DshIo, DshWait, PauseOr, pause_or};
use crate::bridge::{Answer, Promise, Str, answer, guarded, locked, promise};

/// Over our own io it is `save`. Over a host's it is `start` and `draft` for each attempt, then `committed`.
#[napi]
pub struct DshWrite(Arc<Mutex<Write>>);

impl From<Write> for DshWrite {
    fn from(write: Write) -> Self {
        Self(Arc::new(Mutex::new(write)))
    }
}

#[napi]
impl DshWrite {
    /// Makes one attempt at the whole write. Gives what kept the folder from being synced, if anything did.
    #[napi]
    pub fn save(&self, io: &DshIo, wait: &DshWait) -> Promise<PauseOr<Option<String>>> {
        let write = self.0.clone();
        let io = io.0.clone();
        let wait = wait.0.clone();
        promise(move || {
            let attempted = locked(&write).save(&io, &mut locked(&wait))?;
            pause_or(attempted, |unsynced| Ok(unsynced.map(|error| error.to_string())))
        })
    }

    /// The damage that `save` has put right.
    #[napi]
    pub fn take_warnings(&self) -> Answer<Vec<&'static str>> {
        guarded(|| std::mem::take(&mut locked(&self.0).warnings))
    }

    /// Begins an attempt, and gives a warning if the text is damaged.
    #[napi]
    pub fn start(&self, text: Option<String>) -> Answer<Option<&'static str>> {
        answer(|| locked(&self.0).start(text.as_ref().map(String::as_bytes)))
    }

    /// The text to store, unless it is to stay as it is.
    #[napi]
    pub fn draft(&self) -> Answer<Option<Str>> {
        answer(|| Ok(locked(&self.0).draft()?.map(Str)))
    }

    /// The latest draft has been stored.
    #[napi]
    pub fn committed(&self) -> Answer<()> {
        guarded(|| locked(&self.0).committed())
    }

    /// How many rows it superseded or recovered.
    #[napi]
    pub fn changed_rows(&self) -> Answer<f64> {
        guarded(|| locked(&self.0).rules.changed_rows() as f64)
    }

    /// Whether the load that made it has anything to store.
    #[napi]
    pub fn is_needed(&self) -> Answer<bool> {
        guarded(|| locked(&self.0).rules.findings().is_some_and(Findings::need_a_write))
    }

    /// What that load has to say.
    #[napi]
    pub fn note(&self) -> Answer<Option<String>> {
        guarded(|| locked(&self.0).rules.findings().and_then(Findings::note))
    }
}
