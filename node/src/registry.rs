//! The general `Registry`. A run is its id here, so that nothing happens to it when an object is collected.

use napi_derive::napi;
use runcore::json::from_slice;
use runcore_host::registry::{Registry, StopReason, WaitOptions};

use crate::bridge::{Answer, Promise, Str, answer, promise};

/// What `lib/registry.js` drives. Arguments that are objects arrive as JSON, and rows leave as JSON.
#[napi]
pub struct RegistryHandle(pub(crate) Registry);

/// Makes a registry.
#[napi]
pub fn open_registry(home: String, options: String) -> Answer<RegistryHandle> {
    answer(|| Registry::new(home, &from_slice("options", options.as_bytes())?).map(RegistryHandle))
}

/// How long a wait sleeps before its next look, unless its time is up.
#[napi]
pub fn wait_pause(options: String, waited_ms: f64) -> Answer<Option<f64>> {
    answer(|| from_slice::<WaitOptions>("options", options.as_bytes())?.pause_ms(waited_ms))
}

impl RegistryHandle {
    fn off_thread<T>(&self, call: impl FnOnce(&Registry) -> runcore::Result<T> + Send + 'static) -> Promise<T>
    where
        T: napi::bindgen_prelude::ToNapiValue + Send + 'static,
    {
        let registry = self.0.clone();
        promise(move || call(&registry))
    }
}

#[napi]
impl RegistryHandle {
    /// Adds a run to memory, and gives its id.
    #[napi]
    pub fn begin(&self, kind: Str, options: String) -> Answer<String> {
        answer(|| Ok(self.0.deferred().begin(kind.into(), &from_slice("options", options.as_bytes())?)?.to_string()))
    }

    /// Takes back a run that could not be stored.
    #[napi]
    pub fn withdraw(&self, id: Str) -> Answer<()> {
        answer(|| self.0.deferred().withdraw(&id.into()))
    }

    /// Moves a run to a stage, in memory.
    #[napi]
    pub fn stage(&self, id: Str, name: Str, progress: String) -> Answer<()> {
        answer(|| self.0.deferred().stage(&id, name.into(), from_slice("progress", progress.as_bytes())?))
    }

    /// Ends a run, in memory.
    #[napi]
    pub fn settle(&self, id: Str, outcome: String) -> Answer<()> {
        answer(|| self.0.deferred().settle(&id, &from_slice("outcome", outcome.as_bytes())?))
    }

    /// Cancels every run, in memory.
    #[napi]
    pub fn start_closing(&self) -> Answer<()> {
        answer(|| self.0.deferred().close())
    }

    /// Why a run should stop, as far as memory knows.
    #[napi]
    pub fn stop_reason(&self, id: Str) -> Answer<Option<&'static str>> {
        let word = |reason| if reason == StopReason::TimedOut { "timed-out" } else { "cancelled" };
        answer(|| Ok(self.0.deferred().stop_reason(&id)?.map(word)))
    }

    /// What writes have put right, as JSON, if anything.
    #[napi]
    pub fn take_warnings(&self) -> Answer<Option<Str>> {
        answer(|| Ok(Some(self.0.take_warnings()).filter(|all| !all.is_empty()).map(|all| Str::json(&all))))
    }

    /// Stores the changes made in memory.
    #[napi]
    pub fn flush(&self) -> Promise<()> {
        self.off_thread(|registry| registry.deferred().flush())
    }

    /// Reads the index for cancel requests.
    #[napi]
    pub fn look_for_requests(&self) -> Promise<()> {
        self.off_thread(|registry| registry.deferred().look_for_requests())
    }

    /// `Registry.list`.
    #[napi]
    pub fn list(&self, filter: String) -> Promise<Str> {
        self.off_thread(move |registry| Ok(Str::json(&registry.list(&from_slice("filter", filter.as_bytes())?)?)))
    }

    /// `Registry.find`.
    #[napi]
    pub fn find(&self, id: Str) -> Promise<Str> {
        self.off_thread(|registry| Ok(Str::json(&registry.find(id)?)))
    }

    /// One step of `Registry.wait`.
    #[napi]
    pub fn look_at(&self, id: Str) -> Promise<Str> {
        self.off_thread(|registry| Ok(Str::json(&registry.look_at(&id.into())?)))
    }

    /// `Registry.cancel`.
    #[napi]
    pub fn cancel(&self, id: Str) -> Promise<&'static str> {
        self.off_thread(|registry| Ok(registry.cancel(id)?.as_str()))
    }

    /// `Registry.supersede`.
    #[napi]
    pub fn supersede(&self, selection: String) -> Promise<f64> {
        self.off_thread(move |registry| Ok(registry.supersede(&from_slice("selection", selection.as_bytes())?)? as f64))
    }

    /// `Registry.close`.
    #[napi]
    pub fn close(&self) -> Promise<()> {
        self.off_thread(Registry::close)
    }
}
