//! Tells V8 how much memory the addon holds.
//!
//! A handle is a tiny object to V8, however much it has cached. Untold, V8 sees no reason to collect dropped handles,
//! and a server that makes one for each request grows without end. Counting in the allocator covers every kind of
//! handle, and whatever they share.
#![expect(unsafe_code, reason = "an allocator's interface is unsafe")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, Ordering};

use napi::Env;

/// Caches are made of large blocks. Counting the many small ones would make a scan's threads contend for the counter.
const SMALLEST_COUNTED_BYTES: usize = 256;

/// V8 is not troubled with changes below this.
const SMALLEST_REPORTED_BYTES: i64 = 1 << 20;

static LIVE_BYTES: AtomicI64 = AtomicI64::new(0);

thread_local! {
    /// What this thread's isolate was last told.
    static REPORTED_BYTES: Cell<i64> = const { Cell::new(0) };
}

/// Brings V8's figure up to date. Every answer does this on its way to JavaScript.
pub fn report(env: &Env) {
    let live = LIVE_BYTES.load(Ordering::Relaxed);
    let change = live - REPORTED_BYTES.get();
    if change.abs() >= SMALLEST_REPORTED_BYTES && env.adjust_external_memory(change).is_ok() {
        REPORTED_BYTES.set(live);
    }
}

/// Notes that a block has changed its size. A size of 0 is no block.
fn count(old_size: usize, new_size: usize) {
    let counted = |size| if size >= SMALLEST_COUNTED_BYTES { size as i64 } else { 0 };
    let change = counted(new_size) - counted(old_size);
    if change != 0 {
        LIVE_BYTES.fetch_add(change, Ordering::Relaxed);
    }
}

/// The same for a block that the system has just given, unless it refused.
fn counted(block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
    if !block.is_null() {
        count(old_size, new_size);
    }
    block
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: each method hands its arguments to the system's allocator, and returns what that returned.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        counted(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        counted(unsafe { System.realloc(block, layout, new_size) }, layout.size(), new_size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
