//! The one thread of a handle.

use std::io;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Drives sockets, timers and background tasks until it is dropped.
pub(crate) struct Worker {
    runtime: Handle,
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
        Ok(Self { runtime: start.recv().map_err(io::Error::other)??, _stop: stop })
    }

    /// Runs a future on the calling thread, which may itself belong to an async runtime.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let _context = self.runtime.enter();
        // Within a caller's task, tokio would otherwise make the future yield to a scheduler that we are blocking.
        pollster::block_on(tokio::task::unconstrained(future))
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }
}
