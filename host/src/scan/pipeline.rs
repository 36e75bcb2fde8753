//! Work that is done on several threads and handed over in order. No thread outlives the call.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use runcore::scan::Flow;

use super::placement;
use crate::mutex::locked;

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
    let results = Mutex::new(Vec::new());
    let work = |step: usize, buffer: &mut Vec<u8>| {
        let result = work(step, buffer);
        locked(&results).push((step, result));
    };
    schedule(count, alone, threads, &work, &mut |wanted| {
        let mut results = locked(&results);
        let place = results.iter().position(|(step, _)| *step == wanted).expect("a step is taken once it is done");
        let (_, result) = results.swap_remove(place);
        drop(results);
        take(result)
    })
}

/// The same for steps that keep their own results. It has no type parameter, so that it is compiled only once.
fn schedule(
    count: usize,
    alone: usize,
    threads: Option<usize>,
    work: &(dyn Fn(usize, &mut Vec<u8>) + Sync),
    take: &mut dyn FnMut(usize) -> Flow,
) -> Flow {
    let mut buffer = Vec::new();
    let worthwhile = count.saturating_sub(alone) / STEPS_PER_THREAD;
    let alone = if worthwhile < 2 { count } else { alone };
    for step in 0..alone {
        work(step, &mut buffer);
        take(step)?;
    }
    if alone == count {
        return Flow::Continue(());
    }

    let threads = threads.unwrap_or_else(cores).clamp(1, worthwhile);
    let next_step = AtomicUsize::new(alone);
    let claim_step = || Some(next_step.fetch_add(1, Ordering::Relaxed)).filter(|&step| step < count);
    let work_on_next = |buffer: &mut Vec<u8>| claim_step().inspect(|&step| work(step, buffer));
    thread::scope(|scope| {
        let (sender, done) = mpsc::sync_channel(LEAD * threads);
        let helpers = (1..threads).map(|_| {
            let sender = sender.clone();
            move || {
                let mut buffer = Vec::new();
                while let Some(step) = work_on_next(&mut buffer) {
                    if sender.send(step).is_err() {
                        break;
                    }
                }
            }
        });
        placement::spawn(scope, helpers);
        drop(sender);

        // Steps that were done before their turn.
        let mut early = Vec::new();
        for wanted in alone..count {
            while !early.contains(&wanted) {
                // This thread works too, unless it is so far ahead that results would pile up.
                let own = || if early.len() < LEAD * threads { work_on_next(&mut buffer) } else { None };
                let Some(step) = done.try_recv().ok().or_else(own).or_else(|| done.recv().ok()) else {
                    // With no result to come, a helper has panicked, and the scope passes that on.
                    return Flow::Break(());
                };
                early.push(step);
            }
            early.retain(|&step| step != wanted);
            take(wanted)?;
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
