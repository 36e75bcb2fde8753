//! `Recorder`. Its writes are queued and committed as the registry's are.

use std::path::Path;

use napi_derive::napi;
use runcore::json::from_slice;
use runcore_host::recorder::{Attached, Begun, MergeUpdate, OwnedRecord};
use runcore_host::registry::{Pending, StopReason};
use runcore_host::{Context, Present, Recorder};

use crate::bridge::{Answer, Promise, Str, answer, guarded, promise};
use crate::history::NativeHistory;
use crate::log::NativeLog;
use crate::registry::{QueuedWrite, RegistryHandle};
use crate::spend::NativeLedger;

/// What `lib/recorder.js` drives.
#[napi]
pub struct NativeRecorder(pub(crate) Recorder);

/// The first half of `Recorder.open`, which takes no lock.
#[napi]
pub fn open_recorder(home: String, options: Str) -> Promise<NativeRecorder> {
    promise(move || {
        let options = from_slice("options", &options)?;
        let context = Context { queues_appends: true, ..Context::default() };
        Recorder::unreconciled(Path::new(&home), &options, &context).map(NativeRecorder)
    })
}

#[napi]
impl NativeRecorder {
    /// Its four parts.
    #[napi]
    pub fn parts(&self) -> Answer<(RegistryHandle, NativeLog, NativeHistory, NativeLedger)> {
        guarded(|| {
            let registry = RegistryHandle::new(self.0.registry().clone());
            let log = NativeLog(self.0.log().clone());
            let history = NativeHistory(self.0.history().clone());
            let ledger = NativeLedger(self.0.ledger().clone());
            (registry, log, history, ledger)
        })
    }

    /// The second half of `Recorder.open`.
    #[napi]
    pub fn finish_opening(&self) -> Answer<QueuedWrite> {
        answer(|| self.0.queue_opening().map(QueuedWrite::of))
    }

    /// `Recorder.begin`.
    #[napi]
    pub fn begin(&self, options: Str) -> Answer<QueuedBegin> {
        answer(|| {
            let begun = self.0.queue_begin(from_slice("options", &options)?)?;
            Ok(QueuedBegin { recorder: self.0.clone(), begun })
        })
    }

    /// `Recorder.attach`.
    #[napi]
    pub fn attach(&self, run_id: Str) -> Promise<NativeAttached> {
        let recorder = self.0.clone();
        promise(move || recorder.attach(run_id).map(NativeAttached))
    }

    /// `Recorder.describe`.
    #[napi]
    pub fn describe(&self, run_id: Str) -> Promise<Str> {
        let recorder = self.0.clone();
        promise(move || Ok(Str::json(&recorder.describe(run_id)?)))
    }

    /// `Recorder.reconcile`.
    #[napi]
    pub fn reconcile(&self) -> Answer<QueuedWrite> {
        answer(|| self.0.queue_reconcile().map(QueuedWrite::of))
    }

    /// `Recorder.pendingMerges`.
    #[napi]
    pub fn pending_merges(&self) -> Promise<Str> {
        let recorder = self.0.clone();
        promise(move || Ok(Str::json(&recorder.pending_merges()?)))
    }

    /// `Recorder.prune`.
    #[napi]
    pub fn prune(&self, options: Str, now: f64, tz: Option<String>) -> Promise<Str> {
        let recorder = self.0.clone();
        promise(move || {
            let prune = from_slice("options", &options)?;
            Ok(Str::json(&recorder.prune_with_progress(&prune, &Present { now, tz }, &mut |_| {})?))
        })
    }

    /// `Recorder.mergeDone`.
    #[napi]
    pub fn merge_done(&self, run_id: Str) -> Answer<QueuedWrite> {
        answer(|| self.update_merge(run_id, MergeUpdate::Done))
    }

    /// `Recorder.mergeFailed`.
    #[napi]
    pub fn merge_failed(&self, run_id: Str, failure: Str) -> Answer<QueuedWrite> {
        answer(|| self.update_merge(run_id, MergeUpdate::Failed(from_slice("options", &failure)?)))
    }

    /// `Recorder.retryMerge`.
    #[napi]
    pub fn retry_merge(&self, run_id: Str, retry: Str) -> Answer<QueuedWrite> {
        answer(|| self.update_merge(run_id, MergeUpdate::Retried(from_slice("options", &retry)?)))
    }

    fn update_merge(&self, run_id: Str, update: MergeUpdate) -> runcore::Result<QueuedWrite> {
        self.0.queue_merge_update(run_id.into(), update).map(QueuedWrite::of)
    }
}

/// A `begin` that waits for a commit.
#[napi]
pub struct QueuedBegin {
    recorder: Recorder,
    begun: Pending<Begun>,
}

#[napi]
impl QueuedBegin {
    /// The run, or `null` while there is no answer.
    #[napi]
    pub fn take(&self) -> Answer<Option<NativeRecordedRun>> {
        answer(|| {
            let begun = self.begun.take().transpose()?;
            Ok(begun.map(|begun| NativeRecordedRun(OwnedRecord::new(&self.recorder, begun))))
        })
    }
}

/// A recorded run. Nothing happens to it when this is collected.
#[napi]
pub struct NativeRecordedRun(OwnedRecord);

#[napi]
impl NativeRecordedRun {
    /// Its id.
    #[napi]
    pub fn id(&self) -> Answer<String> {
        guarded(|| self.0.record().id.to_string())
    }

    /// Its number among its role's runs.
    #[napi]
    pub fn number(&self) -> Answer<f64> {
        guarded(|| self.0.record().number as f64)
    }

    /// `RecordedRun.stage`.
    #[napi]
    pub fn stage(&self, name: Str, progress: Str) -> Answer<QueuedWrite> {
        answer(|| self.0.queue_stage(name.into(), from_slice("progress", &progress)?).map(QueuedWrite::of))
    }

    /// `RecordedRun.spend`. It says whether there is a stop or a warning to pass on.
    #[napi]
    pub fn spend(&self, row: String, now: f64) -> Answer<bool> {
        answer(|| self.0.spend(row.as_bytes(), now))
    }

    /// `RecordedRun.end`.
    #[napi]
    pub fn end(&self, ending: Str) -> Answer<QueuedWrite> {
        answer(|| self.0.queue_end(from_slice("ending", &ending)?).map(QueuedWrite::of))
    }

    /// Why it should stop, going by the clock and what has been found so far.
    #[napi]
    pub fn stop_reason(&self) -> Answer<Option<&'static str>> {
        answer(|| Ok(self.0.known_stop()?.map(StopReason::as_str)))
    }
}

/// A run that this process works for.
#[napi]
pub struct NativeAttached(Attached);

#[napi]
impl NativeAttached {
    /// `AttachedRun.stage`.
    #[napi]
    pub fn stage(&self, name: Str, progress: Str) -> Answer<QueuedWrite> {
        answer(|| self.0.queue_stage(&name.into(), from_slice("progress", &progress)?).map(QueuedWrite::of))
    }

    /// `AttachedRun.spend`. It says whether there is a stop or a warning to pass on.
    #[napi]
    pub fn spend(&self, row: String, now: f64) -> Answer<bool> {
        answer(|| self.0.spend_metered(row.as_bytes(), now))
    }
}
