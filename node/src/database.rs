//! What `lib/database.js` needs for a Recorder on a database: every wait for the network as a promise, and wake-ups.

use std::sync::Arc;
use std::task::{Wake, Waker};

use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi_derive::napi;
use runcore::Error;
use runcore_host::Recorder;
use runcore_host::backend::{Interest, Subscription};

use crate::bridge::{Answer, Promise, Str, answer, guarded, promise};
use crate::log::{NativeFollower, Polled};
use crate::recorder::NativeRecorder;

/// A JavaScript function that keeps no process alive. Calls that come while one is pending are dropped.
type Callback = ThreadsafeFunction<(), (), (), Status, false, true, 1>;

struct CallsBack(Callback);

impl Wake for CallsBack {
    fn wake(self: Arc<Self>) {
        self.0.call((), ThreadsafeFunctionCallMode::NonBlocking);
    }
}

#[napi]
pub struct NativeDatabase(Recorder);

/// `null` for a Recorder on a folder.
#[napi]
pub fn database_of(recorder: &NativeRecorder) -> Answer<Option<NativeDatabase>> {
    guarded(|| recorder.0.queues_appends().then(|| NativeDatabase(recorder.0.clone())))
}

#[napi]
impl NativeDatabase {
    #[napi]
    pub fn store_events(&self) -> Promise<()> {
        let recorder = self.0.clone();
        promise(move || recorder.store_queued_events())
    }

    #[napi]
    pub fn store_calls(&self) -> Promise<()> {
        let recorder = self.0.clone();
        promise(move || recorder.store_queued_calls())
    }

    #[napi]
    pub fn abandon(&self) -> Answer<()> {
        guarded(|| self.0.abandon())
    }

    /// The cursor at the end of the log as it is now, before any later append of this process's.
    #[napi]
    pub fn end_of_log(&self) -> Promise<String> {
        let later = answer(|| self.0.end_of_log_later()).0;
        promise(move || Ok(later?()?.to_string()))
    }

    /// A copy of a follower that has read on.
    #[napi]
    pub fn read_ahead(&self, follower: &NativeFollower) -> Promise<NativeFollower> {
        let mut copy = follower.0.clone();
        promise(move || copy.read_ahead().map(|()| NativeFollower(copy)))
    }

    /// A copy of a follower that has been polled, and what it found.
    #[napi]
    pub fn poll(&self, follower: &NativeFollower, options: Option<Str>) -> Promise<(NativeFollower, Polled)> {
        let mut copy = NativeFollower(follower.0.clone());
        promise(move || copy.poll(options).0.map(|polled| (copy, polled)))
    }

    #[napi]
    pub fn subscribe(&self, topic: String, callback: Callback) -> Answer<NativeSubscription> {
        answer(|| {
            let waker = Waker::from(Arc::new(CallsBack(callback)));
            Ok(NativeSubscription(match &*topic {
                "log" => self.0.subscribe_to_log(waker),
                "runs" => self.0.subscribe_to_runs(Interest::AnyChange, waker),
                "requests" => self.0.subscribe_to_runs(Interest::Requests, waker),
                _ => return Err(Error::invalid("topic: expected log, runs or requests")),
            }))
        })
    }
}

#[napi]
pub struct NativeSubscription(Option<Subscription>);

#[napi]
impl NativeSubscription {
    #[napi]
    pub fn cancel(&mut self) -> Answer<()> {
        guarded(|| self.0 = None)
    }
}
