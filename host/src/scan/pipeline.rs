//! Work that is done on several threads and handed over in order. No thread outlives the call.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use runcore::scan::Flow;

use super::placement;

/// Past this, reading is bound by memory and by the one thread that takes the results.
const MOST_THREADS: usize = 8;

/// Starting a thread costs about as much as one step.
const STEPS_PER_THREAD: usize = 2;

/// How many results may wait to be taken, for each thread.
const LEAD: usize = 4;

fn cores() -> usize {
    // Asking reads several files. An atomic, unlike a lock, is safe across a fork.
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Ordering::Relaxed) == 0 {
        CORES.store(thread::available_parallelism().map_or(1, usize::from), Ordering::Relaxed);
    }
    CORES.load(Ordering::Relaxed).min(MOST_THREADS)
}

/// Calls `work` for the steps `0..count` and `take` with each result in that order, until it breaks.
/// The first `alone` steps use no other thread. Each thread has a buffer of its own.
pub(crate) fn run<T: Send>(
    count: usize,
    alone: usize,
    threads: Option<usize>,
    work: impl Fn(usize, &mut Vec<u8>) -> T + Sync,
    mut take: impl FnMut(T) -> Flow,
) -> Flow {
    let mut buffer = Vec::new();
    let worthwhile = count.saturating_sub(alone) / STEPS_PER_THREAD;
    let threads = if worthwhile < 2 { 1 } else { threads.unwrap_or_else(cores).clamp(1, worthwhile) };
    let alone = if threads == 1 { count } else { alone };
    (0..alone).try_for_each(|step| take(work(step, &mut buffer)))?;
    if alone == count {
        return Flow::Continue(());
    }
    let next = AtomicUsize::new(alone);
    let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&step| step < count);
    thread::scope(|scope| {
        let (sender, results) = mpsc::sync_channel(LEAD * threads);
        let helper = |_| {
            let (sender, work) = (sender.clone(), &work);
            move || {
                let mut buffer = Vec::new();
                while claim().is_some_and(|step| sender.send((step, work(step, &mut buffer))).is_ok()) {}
            }
        };
        placement::spawn(scope, (1..threads).map(helper));
        drop(sender);
        let mut ready = BTreeMap::new();
        (alone..count).try_for_each(|wanted| {
            loop {
                if let Some(result) = ready.remove(&wanted) {
                    return take(result);
                }
                let own = || (ready.len() < LEAD * threads).then(claim)?.map(|step| (step, work(step, &mut buffer)));
                // With no result to come, a thread has panicked, and the scope passes that on.
                let Some((step, result)) = results.try_recv().ok().or_else(own).or_else(|| results.recv().ok()) else {
                    return Flow::Break(());
                };
                ready.insert(step, result);
            }
        })
    })
}

/// Gives `0..count` to `work` in ranges of a size, on any thread, and what that makes to `take`, in order on this one.
pub fn in_batches<T: Send>(
    count: usize,
    size: usize,
    work: impl Fn(Range<usize>) -> T + Sync,
    take: impl FnMut(T) -> Flow,
) -> Flow {
    run(count.div_ceil(size), 0, None, |step, _| work(step * size..count.min((step + 1) * size)), take)
}
