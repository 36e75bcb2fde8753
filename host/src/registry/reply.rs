//! The answer to a call that waits for a commit.

use std::sync::{Arc, Mutex};

use runcore::{Error, ErrorCode, Result};

use super::Engine;
use crate::mutex::locked;

enum Answer<T> {
    None,
    /// It counts if the commit lands.
    Drafted(Result<T>),
    Final(Result<T>),
    Taken,
}

/// Where a commit leaves one caller's answer. A clone is the same place.
pub(crate) struct Reply<T>(Arc<Mutex<Answer<T>>>);

impl<T> Clone for Reply<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Reply<T> {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Answer::None)))
    }

    /// One that only waits for the commit to land.
    pub fn drafted(value: T) -> Self {
        Self(Arc::new(Mutex::new(Answer::Drafted(Ok(value)))))
    }

    pub fn is_answered(&self) -> bool {
        matches!(*locked(&self.0), Answer::Final(_) | Answer::Taken)
    }

    fn set(&self, new: Answer<T>) {
        let mut answer = locked(&self.0);
        if matches!(*answer, Answer::None | Answer::Drafted(_)) {
            *answer = new;
        }
    }

    /// Gives the answer that counts if the commit lands.
    pub fn draft(&self, answer: Result<T>) {
        self.set(Answer::Drafted(answer));
    }

    /// Gives an answer that does not depend on the commit. The first stands.
    pub fn answer(&self, answer: Result<T>) {
        self.set(Answer::Final(answer));
    }

    /// Makes the draft final, or else answers with the commit's error.
    pub fn conclude<U>(&self, outcome: &Result<U>) {
        let mut answer = locked(&self.0);
        *answer = match (std::mem::replace(&mut *answer, Answer::Taken), outcome) {
            (answered @ (Answer::Final(_) | Answer::Taken), _) => answered,
            (_, Err(error)) => Answer::Final(Err(error.clone())),
            (Answer::Drafted(draft), Ok(_)) => Answer::Final(draft),
            (Answer::None, Ok(_)) => {
                Answer::Final(Err(Error::new(ErrorCode::Internal, "a bug in runcore: a commit overlooked a call")))
            }
        };
    }

    fn take(&self) -> Option<Result<T>> {
        let mut answer = locked(&self.0);
        match std::mem::replace(&mut *answer, Answer::Taken) {
            Answer::Final(result) => Some(result),
            other => {
                *answer = other;
                None
            }
        }
    }
}

/// A write that has been queued. A blocking caller [waits](Pending::wait). A host with an event loop calls
/// [`Registry::commit`](super::Registry::commit) on another thread until [`Pending::take`] has the answer.
#[must_use = "nothing is written until somebody commits"]
pub struct Pending<T> {
    engine: Arc<Engine>,
    reply: Reply<T>,
    interrupts: u64,
}

impl<T> Pending<T> {
    pub(crate) fn new(engine: &Arc<Engine>, reply: Reply<T>) -> Self {
        Self { engine: engine.clone(), reply, interrupts: engine.interrupts() }
    }

    /// The answer, if there is one by now.
    pub fn take(&self) -> Option<Result<T>> {
        self.reply.take()
    }

    /// Commits, unless another thread does so first, and gives the answer.
    pub fn wait(self) -> Result<T> {
        loop {
            // Group commit: callers who arrive during a write share the next one.
            let mut turn = self.engine.turn();
            let pause = if self.reply.is_answered() { None } else { self.engine.commit(&mut turn) };
            if pause.is_some() && self.engine.interrupts() != self.interrupts {
                let error = self.engine.error(ErrorCode::Interrupted, "the wait for its lock was interrupted");
                self.reply.answer(Err(error));
            }
            drop(turn);
            if let Some(answer) = self.reply.take() {
                return answer;
            }
            if let Some(pause) = pause {
                std::thread::sleep(pause);
            }
        }
    }
}
