//! `Recorder`.

use std::sync::Arc;

use napi_derive::napi;
use runcore::json::from_slice;
use runcore_host::Recorder;
use runcore_host::recorder::OpenRun;

use crate::bridge::{Answer, Promise, Str, answer, guarded, promise};
use crate::history::NativeHistory;
use crate::log::NativeLog;
use crate::registry::RegistryHandle;
use crate::spend::NativeLedger;

#[napi]
pub struct NativeRecorder(Recorder);

#[napi]
pub fn open_recorder(home: String, options: Str) -> Promise<NativeRecorder> {
    promise(move || Recorder::open(home, from_slice("options", &options)?).map(NativeRecorder))
}

#[napi]
impl NativeRecorder {
    fn later<T>(&self, call: impl FnOnce(&Recorder) -> runcore::Result<T> + Send + 'static) -> Promise<Str>
    where
        T: runcore::json::ToJson,
    {
        let recorder = self.0.clone();
        promise(move || Ok(Str::json(&call(&recorder)?)))
    }

    /// Its four parts, and the rows that opening it recovered.
    #[napi]
    pub fn parts(&self) -> Answer<(RegistryHandle, NativeLog, NativeHistory, NativeLedger, Str)> {
        guarded(|| {
            let Self(all) = self;
            let (log, history) = (NativeLog(all.log().clone()), NativeHistory(all.history().clone()));
            (
                RegistryHandle(all.registry().clone()),
                log,
                history,
                NativeLedger(all.ledger().clone()),
                Str::json(&all.recovered()),
            )
        })
    }

    #[napi]
    pub fn begin(&self, options: Str) -> Promise<NativeRecordedRun> {
        let recorder = self.0.clone();
        promise(move || recorder.begin_detached(&from_slice("options", &options)?).map(NativeRecordedRun))
    }

    #[napi]
    pub fn reconcile(&self) -> Promise<Str> {
        self.later(Recorder::reconcile)
    }

    #[napi]
    pub fn pending_merges(&self) -> Promise<Str> {
        self.later(Recorder::pending_merges)
    }

    #[napi]
    pub fn merge_done(&self, run_id: Str) -> Promise<Str> {
        self.later(|recorder| recorder.merge_done(&run_id.into()))
    }

    #[napi]
    pub fn merge_failed(&self, run_id: Str, failure: Str) -> Promise<Str> {
        self.later(move |recorder| recorder.merge_failed(&run_id.into(), from_slice("options", &failure)?))
    }

    #[napi]
    pub fn retry_merge(&self, run_id: Str, retry: Str) -> Promise<Str> {
        self.later(move |recorder| recorder.retry_merge(&run_id.into(), from_slice("options", &retry)?))
    }

    #[napi]
    pub fn close(&self) -> Promise<()> {
        let recorder = self.0.clone();
        promise(move || recorder.close())
    }
}

#[napi]
pub struct NativeRecordedRun(Arc<OpenRun>);

#[napi]
impl NativeRecordedRun {
    /// Its id and its number.
    #[napi]
    pub fn names(&self) -> Answer<(String, f64)> {
        guarded(|| (self.0.record().id.to_string(), self.0.record().number))
    }

    #[napi]
    pub fn spend(&self, row: String, now: f64) -> Answer<()> {
        answer(|| self.0.spend(row.as_bytes(), now))
    }

    /// Fixes its ending at once, because the thread pool may run two ends in either order.
    #[napi]
    pub fn decide(&self, ending: Str) -> Answer<()> {
        answer(|| self.0.decide(from_slice("ending", &ending)?).map(drop))
    }

    /// Its merge, or `null`.
    #[napi]
    pub fn end(&self, ending: Str) -> Promise<Str> {
        let run = Arc::clone(&self.0);
        promise(move || Ok(Str::json(&run.end(from_slice("ending", &ending)?)?)))
    }
}
