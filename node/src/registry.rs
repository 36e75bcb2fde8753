//! The general `Registry`. Arguments that are objects arrive as JSON, and answers leave as JSON.
//!
//! A call that writes only queues its change, on the event loop and so in order, and gives a [`QueuedWrite`].
//! `lib/owner.js` then commits on the thread pool until every such write has its answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use napi_derive::napi;
use runcore::json::{ToJson, from_slice};
use runcore::registry::span_of;
use runcore_host::registry::{OwnedRun, Pending, Registry, StopReason, Wait, WaitOptions, Waited, Waiter};
use serde::Serialize;

use crate::bridge::{Answer, Promise, Str, answer, guarded, locked, promise};

/// A write that waits for a commit.
#[napi]
pub struct QueuedWrite(Box<dyn Fn() -> Option<runcore::Result<Str>>>);

impl QueuedWrite {
    pub fn of<T: Serialize + 'static>(pending: Pending<T>) -> Self {
        Self(Box::new(move || Some(pending.take()?.map(|value| json(&value)))))
    }
}

#[napi]
impl QueuedWrite {
    /// Its answer, or `null` while it has none.
    #[napi]
    pub fn take(&self) -> Answer<Option<Str>> {
        answer(|| self.0().transpose())
    }
}

fn json(value: &impl Serialize) -> Str {
    let mut out = runcore::json::Printer::default();
    out.serialize(value);
    Str(out.finish())
}

fn milliseconds(span: Duration) -> f64 {
    span.as_secs_f64() * 1000.0
}

/// Makes a registry.
#[napi]
pub fn open_registry(home: String, options: Str) -> Answer<RegistryHandle> {
    answer(|| {
        let options: runcore::registry::RegistryOptions = from_slice("options", &options)?;
        Registry::new(home, options).map(RegistryHandle::new)
    })
}

/// How long a wait sleeps before its next look, unless its time is up.
#[napi]
pub fn wait_pause(options: Str, waited_ms: f64) -> Answer<Option<f64>> {
    answer(|| {
        let options: WaitOptions = from_slice("options", &options)?;
        Ok(options.pause(span_of(waited_ms).unwrap_or_default()).map(milliseconds))
    })
}

/// What `lib/registry.js` drives.
#[napi]
pub struct RegistryHandle {
    registry: Registry,
    waiter: Arc<Mutex<Waiter>>,
}

impl RegistryHandle {
    pub fn new(registry: Registry) -> Self {
        Self { waiter: Arc::new(Mutex::new(registry.waiter())), registry }
    }

    fn off_thread<T>(&self, call: impl FnOnce(&Registry) -> runcore::Result<T> + Send + 'static) -> Promise<T>
    where
        T: napi::bindgen_prelude::ToNapiValue + Send + 'static,
    {
        let registry = self.registry.clone();
        promise(move || call(&registry))
    }
}

#[napi]
impl RegistryHandle {
    /// `Registry.begin`: the run, which exists once the write has succeeded.
    #[napi]
    pub fn begin(&self, kind: Str, options: Str) -> Answer<(NativeRun, QueuedWrite)> {
        answer(|| {
            let (run, stored) = self.registry.queue_begin(kind.into(), &from_slice("options", &options)?)?;
            Ok((NativeRun(run), QueuedWrite::of(stored)))
        })
    }

    /// `Registry.cancel`.
    #[napi]
    pub fn cancel(&self, id: Str) -> Answer<QueuedWrite> {
        answer(|| self.registry.queue_cancel(id.into()).map(QueuedWrite::of))
    }

    /// `Registry.supersede`.
    #[napi]
    pub fn supersede(&self, selection: Str) -> Answer<QueuedWrite> {
        answer(|| self.registry.queue_supersede(from_slice("selection", &selection)?).map(QueuedWrite::of))
    }

    /// Refuses new runs, and gives the open ones a reason to stop.
    #[napi]
    pub fn start_closing(&self) -> Answer<()> {
        answer(|| self.registry.start_closing())
    }

    /// `Registry.close`.
    #[napi]
    pub fn close(&self) -> Answer<QueuedWrite> {
        answer(|| self.registry.queue_close().map(QueuedWrite::of))
    }

    /// One attempt to serve the queued writes. If the lock is taken, it gives the milliseconds until the next.
    #[napi]
    pub fn commit(&self) -> Promise<Option<f64>> {
        self.off_thread(|registry| Ok(registry.commit()?.map(milliseconds)))
    }

    /// Finds out which of this registry's runs should stop.
    #[napi]
    pub fn look_for_stops(&self) -> Promise<()> {
        self.off_thread(Registry::look_for_stops)
    }

    /// What has gone wrong without failing a call, if anything.
    #[napi]
    pub fn take_warnings(&self) -> Answer<Option<Str>> {
        guarded(|| Some(self.registry.take_warnings()).filter(|all| !all.is_empty()).map(|all| Str::json(&all)))
    }

    /// `Registry.list`.
    #[napi]
    pub fn list(&self, filter: Str) -> Promise<Str> {
        self.off_thread(move |registry| Ok(Str::json(&registry.list(&from_slice("filter", &filter)?)?)))
    }

    /// `Registry.find`.
    #[napi]
    pub fn find(&self, id: Str) -> Promise<Str> {
        self.off_thread(|registry| Ok(Str::json(&registry.find(id)?)))
    }

    /// One look for all waits. For each it gives its answer, its error, or `null` if it goes on.
    #[napi]
    pub fn look_for_waits(&self, waits: Str) -> Promise<Str> {
        let waiter = self.waiter.clone();
        promise(move || {
            let waits: Vec<Wait> = from_slice("waits", &waits)?;
            let answers = locked(&waiter).look(&waits)?;
            Ok(Str::json(&Vec::from_iter(answers.into_iter().map(|answer| answer.map(WaitAnswer)))))
        })
    }
}

struct WaitAnswer(runcore::Result<Waited>);

impl ToJson for WaitAnswer {
    fn write_json(&self, out: &mut runcore::json::Printer) {
        out.object(|answer| {
            answer.optional("waited", &self.0.as_ref().ok()).optional("error", &self.0.as_ref().err());
        });
    }
}

/// A run of a plain registry. Nothing happens to it when this is collected.
#[napi]
pub struct NativeRun(OwnedRun);

#[napi]
impl NativeRun {
    /// Its id.
    #[napi]
    pub fn id(&self) -> Answer<String> {
        guarded(|| self.0.id().to_string())
    }

    /// `Run.stage`.
    #[napi]
    pub fn stage(&self, name: Str, progress: Str) -> Answer<QueuedWrite> {
        answer(|| self.0.queue_stage(name.into(), from_slice("progress", &progress)?).map(QueuedWrite::of))
    }

    /// `Run.settle`.
    #[napi]
    pub fn settle(&self, outcome: Str) -> Answer<QueuedWrite> {
        answer(|| self.0.queue_settle(&from_slice("outcome", &outcome)?).map(QueuedWrite::of))
    }

    /// Why it should stop, going by the clock and what has been found so far.
    #[napi]
    pub fn stop_reason(&self) -> Answer<Option<&'static str>> {
        answer(|| Ok(self.0.known_stop()?.map(StopReason::as_str)))
    }
}
