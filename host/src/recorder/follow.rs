//! Reading what has been appended to the log or the ledger since some place.

use std::sync::Mutex;

use runcore::json::Chunk;
use runcore::recorder::{Ownerless, Replay, RunEventReader, followed_to};
use runcore::registry::Index;
use runcore::scan::BlockReader;
use runcore::{Result, Text};

use crate::backend::{Cursor, Stream, Tail, again_if_cut};
use crate::mutex::locked;

/// The most that is read while a lock is held, or on a caller's own thread.
pub(super) const SHORT_READ_BYTES: u64 = 1 << 20;

/// How far [`read_after`] came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reached {
    /// The end, after this many bytes.
    End(u64),
    /// Nowhere, since the lines before the place were cut or replaced.
    Reset,
    /// Not the end, which is further than the limit.
    Limit,
}

/// Gives `take` what `read` makes of each block after a place, and moves the place past them. A last line that lacks
/// its line feed is read too, but the place stays before it, since it may be only half written.
pub(super) fn read_after<T: Send>(
    stream: &Stream,
    tail: &mut Tail,
    limit: u64,
    read: impl Fn(Chunk) -> T + Sync,
    mut take: impl FnMut(T),
) -> Result<Reached> {
    let mut bytes = 0;
    again_if_cut(|| {
        loop {
            let mut moved = *tail;
            let Some(news) = moved.advance_to_end(&*stream.lines)? else { return Ok(Reached::End(bytes)) };
            if news.reset {
                return Ok(Reached::Reset);
            }
            let whole = if news.more { news.lines.clone() } else { news.lines.whole_lines()? };
            let length = whole.end - whole.start;
            bytes += length;
            if bytes > limit {
                return Ok(Reached::Limit);
            }
            stream.driver.for_each_block(&news.lines, &read, |block, _| take(block))?;
            if whole.end == news.lines.end {
                *tail = moved;
            } else if length > 0 {
                tail.advance(&*stream.lines, length)?;
            }
            if !news.more {
                return Ok(Reached::End(bytes));
            }
        }
    })
}

/// What the log has said since an index last followed it.
pub(super) struct Backlog {
    /// How far that index had followed the log.
    from: Option<Text>,
    tail: Tail,
    pub replay: Replay,
    /// How much of the log it covers.
    pub bytes: u64,
}

impl Backlog {
    fn new(index: &Index, cap: usize) -> Self {
        let from = followed_to(index).cloned();
        let cursor = from.as_ref().and_then(|text| text.to_str().parse::<Cursor>().ok()).unwrap_or_default();
        let replay = match cursor == Cursor::default() {
            true => Replay::of_whole_log(index, cap),
            false => Replay::of_rest(index, cap),
        };
        Self { from, tail: cursor.into(), replay, bytes: 0 }
    }

    /// Brings the index up to date with it.
    pub fn apply(&self, index: &mut Index, ownerless: Ownerless) {
        self.replay.apply(index, ownerless, self.tail.cursor.to_string().into());
    }
}

/// Follows the log for an index. It keeps its last backlog, so that a long one is read once however often it is needed.
pub(super) struct LogFollower {
    log: Stream,
    cap: usize,
    kept: Mutex<Option<Backlog>>,
}

impl LogFollower {
    pub fn new(log: Stream, cap: usize) -> Self {
        Self { log, cap, kept: Mutex::default() }
    }

    /// The backlog of an index, as far as it has been read: the caller's own if that still fits, or else the kept one.
    pub fn backlog(&self, index: &Index, own: Option<Backlog>) -> Backlog {
        let fits = |backlog: &Backlog| backlog.from.as_ref() == followed_to(index);
        own.filter(fits)
            .or_else(|| locked(&self.kept).take().filter(fits))
            .unwrap_or_else(|| Backlog::new(index, self.cap))
    }

    /// Reads on to the end of the log, and says whether that was within the limit.
    pub fn read_on(&self, backlog: &mut Backlog, index: &Index, limit: u64) -> Result<bool> {
        let reader = RunEventReader::default();
        loop {
            let Backlog { tail, replay, bytes, .. } = backlog;
            match read_after(&self.log, tail, limit, |chunk| reader.read(chunk), |events| replay.take(events))? {
                Reached::End(read) => {
                    *bytes += read;
                    return Ok(true);
                }
                Reached::Limit => return Ok(false),
                Reached::Reset => {
                    *tail = Tail::default();
                    *replay = Replay::of_whole_log(index, self.cap);
                }
            }
        }
    }

    /// Keeps a backlog for the next caller, or none.
    pub fn keep(&self, backlog: Option<Backlog>) {
        *locked(&self.kept) = backlog;
    }
}
