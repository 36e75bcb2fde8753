//! The one thread of a handle.

use std::io;

use tokio::runtime::{Builder, Handle};
use tokio::sync::{oneshot, watch};

use crate::failure::{Attempt, Failure};

/// Drives sockets, timers and background tasks until it is dropped.
pub(crate) struct Worker {
    runtime: Handle,
    is_abandoned: watch::Sender<bool>,
    _stop: oneshot::Sender<()>,
}

impl Worker {
    /// The thread ends with the future that `main` makes, which is told when the worker has been dropped.
    pub fn start<F: Future>(main: impl FnOnce(oneshot::Receiver<()>) -> F + Send + 'static) -> io::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (started, start) = std::sync::mpsc::channel();
        // The runtime is made and dropped on its own thread: neither is allowed inside a caller's runtime.
        std::thread::Builder::new().name("runcore-postgres".into()).spawn(
            move || match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let _ = started.send(Ok(runtime.handle().clone()));
                    runtime.block_on(main(stopped));
                    runtime.shutdown_background();
                }
                Err(error) => drop(started.send(Err(error))),
            },
        )?;
        let runtime = start.recv().map_err(io::Error::other)??;
        Ok(Self { runtime, is_abandoned: watch::Sender::new(false), _stop: stop })
    }

    /// Runs a future on the calling thread, which may itself belong to an async runtime.
    pub fn block_on<T>(&self, request: impl Future<Output = Attempt<T>>) -> Attempt<T> {
        let _context = self.runtime.enter();
        let mut is_abandoned = self.is_abandoned.subscribe();
        let unless_abandoned = async {
            tokio::select! {
                biased;
                _ = is_abandoned.wait_for(|yes| *yes) => Err(Failure::refused("the process is exiting")),
                answer = request => answer,
            }
        };
        // Within a caller's task, tokio would otherwise make the future yield to a scheduler that we are blocking.
        pollster::block_on(tokio::task::unconstrained(unless_abandoned))
    }

    /// Makes every request fail from now on, also those that are under way.
    pub fn abandon(&self) {
        self.is_abandoned.send_replace(true);
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }
}
