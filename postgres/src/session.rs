//! The connection that holds the locks of a handle's owners and listens for changes. It reconnects by itself.

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use runcore::{Result, Text};
use tokio::sync::Notify;

use crate::connection::{ANSWER_TIME, Connection, News, within};
use crate::failure::Attempt;
use crate::pool::Pool;
use crate::{Database, locked};

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// A kind of change that can be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// The log has new lines.
    Log,
    /// The runs have changed in any way.
    Runs,
    /// Somebody has asked for a run to be cancelled.
    Requests,
}

impl Topic {
    const ALL: [Self; 3] = [Self::Log, Self::Runs, Self::Requests];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Runs => "runs",
            Self::Requests => "requests",
        }
    }
}

struct Watcher {
    id: u64,
    topic: Topic,
    waker: Waker,
}

#[derive(Clone)]
struct Owner {
    id: u64,
    name: String,
    /// Only a process that waits for runs has these.
    awaits: Option<Vec<Vec<u8>>>,
}

/// What the session is to hold.
#[derive(Default)]
struct Wanted {
    owners: Vec<Owner>,
    watchers: Vec<Watcher>,
    last_id: u64,
}

impl Wanted {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

/// The part that a connection's reports and a [`Watch`] reach.
#[derive(Default)]
struct Signals {
    wanted: Mutex<Wanted>,
    /// Tells the background task that the connection or what is wanted has changed.
    changed: Notify,
}

impl Signals {
    fn wake(&self, topic: &str) {
        let wanted = locked(&self.wanted);
        for watcher in wanted.watchers.iter().filter(|watcher| watcher.topic.name() == topic) {
            watcher.waker.wake_by_ref();
        }
    }

    fn report(&self, news: News) {
        match news {
            News::Notified { channel } => self.wake(channel.trim_start_matches("runcore_")),
            News::Closed => self.changed.notify_one(),
        }
    }
}

/// What the session does hold.
struct Held {
    connection: Connection,
    owners: Vec<String>,
    topics: Vec<Topic>,
}

pub(crate) struct Session {
    grace: Duration,
    signals: Arc<Signals>,
    held: tokio::sync::Mutex<Option<Held>>,
}

/// Something that the session holds until this is dropped. Dropping it does not wait for the network.
struct Wish {
    signals: Arc<Signals>,
    id: u64,
    pid: u32,
}

impl Drop for Wish {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            let mut wanted = locked(&self.signals.wanted);
            wanted.watchers.retain(|watcher| watcher.id != self.id);
            let owners = wanted.owners.len();
            wanted.owners.retain(|owner| owner.id != self.id);
            // A topic is left at the next heartbeat, since its watcher is often back before then.
            if wanted.owners.len() < owners {
                self.signals.changed.notify_one();
            }
        }
    }
}

/// Wakes a waker at each change, until it is dropped.
pub struct Watch {
    _wish: Wish,
}

/// An owner's lock, which is taken again after every lost connection until this is dropped.
pub struct Enrolment {
    _wish: Wish,
}

impl Session {
    pub fn new(grace: Duration) -> Self {
        Self { grace, signals: Arc::default(), held: tokio::sync::Mutex::default() }
    }

    /// An owner's grace may run this much longer than it asked for.
    fn heartbeat_interval(&self) -> Duration {
        (self.grace / 8).clamp(Duration::from_millis(25), Duration::from_secs(1))
    }

    /// Keeps the session as it is wanted, for ever.
    pub async fn keep(&self, pool: &Pool) {
        loop {
            let pause = match self.renew(pool).await {
                Ok(true) => self.heartbeat_interval(),
                Ok(false) => Duration::MAX,
                Err(_) => {
                    tokio::time::sleep(RECONNECT_PAUSE).await;
                    continue;
                }
            };
            let _ = tokio::time::timeout(pause, self.signals.changed.notified()).await;
        }
    }

    /// Connects if need be, takes what is wanted and sends the heartbeats. It says whether there is a session.
    async fn renew(&self, pool: &Pool) -> Attempt<bool> {
        let mut slot = self.held.lock().await;
        let (owners, topics) = self.wanted();
        // The session is put back only once it has answered, so that a failure closes it.
        let earlier = slot.take().filter(|held| !held.connection.is_closed());
        let is_wanted = !owners.is_empty() || !topics.is_empty();
        let mut held = match earlier {
            Some(held) => held,
            None if !is_wanted => return Ok(false),
            None => {
                let signals = Arc::clone(&self.signals);
                let connection = pool.connect(move |news| signals.report(news)).await?;
                Held { connection, owners: Vec::new(), topics: Vec::new() }
            }
        };
        // A session that is cut in silence must be noticed well within the grace.
        let time = (self.grace / 3).clamp(Duration::from_secs(2), ANSWER_TIME);
        within(time, async {
            self.hold_owners(&mut held, owners).await?;
            self.listen(&mut held, topics).await
        })
        .await?;
        *slot = is_wanted.then_some(held);
        Ok(is_wanted)
    }

    fn wanted(&self) -> (Vec<Owner>, Vec<Topic>) {
        let wanted = locked(&self.signals.wanted);
        let is_watched = |topic: &Topic| wanted.watchers.iter().any(|watcher| watcher.topic == *topic);
        (wanted.owners.clone(), Topic::ALL.into_iter().filter(is_watched).collect())
    }

    async fn hold_owners(&self, held: &mut Held, owners: Vec<Owner>) -> Attempt<()> {
        const HEARTBEAT: &str = "SELECT runcore.heartbeat($1, $2, $3, $4)";
        let connection = &held.connection;
        let interval_ms = self.heartbeat_interval().as_millis() as i64;
        let grace_ms = self.grace.as_millis().min(u32::MAX.into()) as i64;
        let names = Vec::from_iter(owners.iter().map(|owner| owner.name.clone()));
        for name in held.owners.iter().filter(|name| !names.contains(name)) {
            connection.query("SELECT runcore.resign($1)", &[name]).await?;
        }
        for Owner { name, awaits, .. } in &owners {
            if !held.owners.contains(name) {
                connection.query("SELECT runcore.enrol($1)", &[name]).await?;
            }
            connection.query(HEARTBEAT, &[name, &interval_ms, &grace_ms, awaits]).await?;
        }
        if owners.is_empty() {
            // A listener must find out too if its connection is gone.
            connection.execute("").await?;
        }
        held.owners = names;
        Ok(())
    }

    async fn listen(&self, held: &mut Held, topics: Vec<Topic>) -> Attempt<()> {
        for topic in Topic::ALL {
            let name = topic.name();
            let key = format!("runcore.lock_key('topic {name}')");
            let sql = match (held.topics.contains(&topic), topics.contains(&topic)) {
                (false, true) => format!("LISTEN runcore_{name}; SELECT pg_advisory_lock_shared({key})"),
                (true, false) => format!("UNLISTEN runcore_{name}; SELECT pg_advisory_unlock_shared({key})"),
                _ => continue,
            };
            held.connection.execute(&sql).await?;
            // Nobody was told of the changes before now.
            self.signals.wake(name);
        }
        held.topics = topics;
        Ok(())
    }

    fn wish(&self, add: impl FnOnce(&mut Wanted, u64)) -> Wish {
        let mut wanted = locked(&self.signals.wanted);
        let id = wanted.next_id();
        add(&mut wanted, id);
        Wish { signals: Arc::clone(&self.signals), id, pid: std::process::id() }
    }
}

impl Database {
    /// Shows that an owner is alive.
    pub fn enrol(&self, name: &str) -> Result<Enrolment> {
        self.enrol_as(name.to_owned(), None)
    }

    /// Shows that a live process is waiting for these runs.
    pub fn announce_waits(&self, ids: &[Text]) -> Result<Enrolment> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        self.enrol_as(name, Some(ids.iter().map(|id| id.to_vec()).collect()))
    }

    fn enrol_as(&self, name: String, awaits: Option<Vec<Vec<u8>>>) -> Result<Enrolment> {
        self.check_process()?;
        let session = &self.shared.session;
        let wish = session.wish(|wanted, id| wanted.owners.push(Owner { id, name, awaits }));
        self.call("write to", async {
            let mut retries = self.shared.pool.retries();
            while let Err(failure) = session.renew(&self.shared.pool).await {
                retries.after(failure).await?;
            }
            Ok(())
        })?;
        session.signals.changed.notify_one();
        Ok(Enrolment { _wish: wish })
    }

    /// Gives up an enrolment, and waits briefly until others can see that. If the server cannot be told, the owner's
    /// grace runs out in the usual way.
    pub fn resign(&self, enrolment: Enrolment) {
        const PATIENCE: Duration = Duration::from_secs(2);
        drop(enrolment);
        let _ = self.call("write to", within(PATIENCE, self.shared.session.renew(&self.shared.pool)));
    }

    /// Wakes a waker after each change of a kind, and whenever one may have been missed. This does not wait for the
    /// network. The waker is called on the handle's thread, and must neither block nor drop a [`Watch`].
    pub fn watch(&self, topic: Topic, waker: Waker) -> Result<Watch> {
        self.worker()?;
        let session = &self.shared.session;
        let wish = session.wish(|wanted, id| wanted.watchers.push(Watcher { id, topic, waker }));
        if !session.held.try_lock().is_ok_and(|held| held.as_ref().is_some_and(|held| held.topics.contains(&topic))) {
            session.signals.changed.notify_one();
        }
        Ok(Watch { _wish: wish })
    }
}
