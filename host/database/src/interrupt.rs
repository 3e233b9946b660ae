//! How a call that waits on a database is stopped.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use crate::{Failure, Result};

/// Tells whether to give up. A driver asks at least once a [`TICK`](Self::TICK) while it waits.
#[derive(Clone)]
pub struct Interrupt(Arc<dyn Fn() -> bool + Send + Sync>);

impl Interrupt {
    pub const TICK: Duration = Duration::from_millis(50);

    pub fn new(is_raised: impl Fn() -> bool + Send + Sync + 'static) -> Interrupt {
        Interrupt(Arc::new(is_raised))
    }

    pub fn never() -> Interrupt {
        Interrupt::new(|| false)
    }

    pub fn is_raised(&self) -> bool {
        (self.0)()
    }

    pub fn check(&self) -> Result<()> {
        if self.is_raised() { Err(Failure::cancelled()) } else { Ok(()) }
    }

    /// Makes a call that cannot be stopped on a thread of its own, which is abandoned if need be.
    pub(crate) fn abandoning<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = mpsc::channel();
        thread::spawn(move || sender.send(call()).ok());
        loop {
            match answer.recv_timeout(Self::TICK) {
                Ok(result) => return result,
                Err(mpsc::RecvTimeoutError::Timeout) => self.check()?,
                Err(error) => return Err(Failure::general(error.to_string())),
            }
        }
    }
}
