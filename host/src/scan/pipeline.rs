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
    for step in 0..alone {
        take(work(step, &mut buffer))?;
    }
    if alone == count {
        return Flow::Continue(());
    }

    let next_step = AtomicUsize::new(alone);
    let claim_step = || Some(next_step.fetch_add(1, Ordering::Relaxed)).filter(|&step| step < count);
    let work_on_next = |buffer: &mut Vec<u8>| claim_step().map(|step| (step, work(step, buffer)));
    thread::scope(|scope| {
        let (sender, results) = mpsc::sync_channel(LEAD * threads);
        let helpers = (1..threads).map(|_| {
            let sender = sender.clone();
            move || {
                let mut buffer = Vec::new();
                while let Some(result) = work_on_next(&mut buffer) {
                    if sender.send(result).is_err() {
                        break;
                    }
                }
            }
        });
        placement::spawn(scope, helpers);
        drop(sender);

        // Results that have come before their turn.
        let mut early = BTreeMap::new();
        for wanted in alone..count {
            while !early.contains_key(&wanted) {
                // This thread works too, unless it is so far ahead that results would pile up.
                let own = || if early.len() < LEAD * threads { work_on_next(&mut buffer) } else { None };
                let Some((step, result)) = results.try_recv().ok().or_else(own).or_else(|| results.recv().ok()) else {
                    // With no result to come, a helper has panicked, and the scope passes that on.
                    return Flow::Break(());
                };
                early.insert(step, result);
            }
            take(early.remove(&wanted).expect("the loop ends once it is there"))?;
        }
        Flow::Continue(())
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
