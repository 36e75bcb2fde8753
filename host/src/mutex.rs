//! Taking mutexes.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes a mutex. A panic is reported where it happened, and must not also fail every later call.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes a mutex unless it stays busy. A query does without a cache sooner than wait for it, because after a fork the
/// mutex's holder may not exist.
pub(crate) fn lock_briefly<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    for _ in 0..100 {
        if let Ok(guard) = mutex.try_lock() {
            return Some(guard);
        }
        std::thread::yield_now();
    }
    None
}
