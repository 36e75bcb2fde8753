//! `EventLog` and `Follower`.

use napi_derive::napi;
use runcore::json::from_slice;
use runcore_host::{EventLog, Follower, Present};
use serde::Deserialize;

use crate::bridge::{Answer, Promise, Str, answer, event_arrays, guarded, promise};

#[napi]
pub struct NativeLog(pub(crate) EventLog);

#[napi]
pub fn open_log(file: String, options: Str) -> Answer<NativeLog> {
    answer(|| EventLog::new(file, from_slice("options", &options)?).map(NativeLog))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FollowOptions {
    from: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct PollOptions {
    max_bytes: Option<u64>,
}

#[napi]
impl NativeLog {
    #[napi]
    pub fn append(&self, event: String, now: f64) -> Answer<()> {
        answer(|| self.0.append_json(event.as_bytes(), now))
    }

    /// The events, the cursor, and what was skipped.
    #[napi]
    pub fn read(&self, query: Str, now: f64, tz: Option<String>) -> Promise<(Vec<Str>, String, Str)> {
        let log = self.0.clone();
        promise(move || {
            let read = log.read_at(&from_slice("query", &query)?, &Present { now, tz })?;
            Ok((event_arrays(&read.events), read.cursor.to_string(), Str::json(&read.skipped)))
        })
    }

    #[napi]
    pub fn follow(&self, start: Str, query: Str, now: f64, tz: Option<String>) -> Answer<NativeFollower> {
        answer(|| {
            let FollowOptions { from } = from_slice("options", &start)?;
            let from = from.map(|from| from.parse()).transpose()?.unwrap_or_default();
            self.0.follow_query_at(from, &from_slice("options", &query)?, &Present { now, tz }).map(NativeFollower)
        })
    }
}

/// The events, what was skipped if anything was, `reset` and `more`.
pub type Polled = (Vec<Str>, Option<Str>, bool, bool);

#[napi]
pub struct NativeFollower(pub(crate) Follower);

#[napi]
impl NativeFollower {
    #[napi]
    pub fn poll(&mut self, options: Option<Str>) -> Answer<Polled> {
        answer(|| {
            let options: Option<PollOptions> = options.map(|options| from_slice("options", &options)).transpose()?;
            let batch = self.0.poll(options.and_then(|options| options.max_bytes))?;
            let skipped = (batch.skipped.count > 0).then(|| Str::json(&batch.skipped));
            Ok((event_arrays(&batch.events), skipped, batch.reset, batch.more))
        })
    }

    #[napi]
    pub fn next_event(&mut self) -> Answer<Option<Str>> {
        answer(|| Ok(self.0.next_event_nearby()?.map(|event| Str(event.exact_json().into()))))
    }

    #[napi]
    pub fn has_waiting(&self) -> Answer<bool> {
        guarded(|| self.0.has_waiting())
    }

    #[napi]
    pub fn is_behind(&self) -> Answer<bool> {
        guarded(|| self.0.is_behind())
    }

    #[napi]
    pub fn cursor(&self) -> Answer<String> {
        guarded(|| self.0.cursor().to_string())
    }

    #[napi]
    pub fn skipped(&self) -> Answer<Str> {
        guarded(|| Str::json(self.0.skipped()))
    }

    #[napi]
    pub fn resets(&self) -> Answer<f64> {
        guarded(|| self.0.resets() as f64)
    }
}
