//! Keeps sessions for a moment after use, so that a loop's passes do not each connect.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Address, Interrupt, Session};

/// Short, because an idle session stands in the way of `DROP DATABASE` and takes a server's slot.
const MOST_IDLE: Duration = Duration::from_secs(2);

struct Idle {
    address: Address,
    session: Box<dyn Session>,
    since: Instant,
}

fn idle() -> MutexGuard<'static, Vec<Idle>> {
    static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn take(address: &Address, interrupt: &Interrupt) -> Option<Box<dyn Session>> {
    loop {
        let mut session = {
            let mut idle = idle();
            let latest = idle.iter().rposition(|idle| idle.address == *address)?;
            idle.remove(latest).session
        };
        if session.revive(interrupt) {
            return Some(session);
        }
    }
}

fn keep(address: Address, session: Box<dyn Session>) {
    static REAPER: Once = Once::new();
    REAPER.call_once(|| {
        thread::spawn(|| {
            loop {
                thread::sleep(MOST_IDLE / 4);
                idle().retain(|idle| idle.since.elapsed() < MOST_IDLE);
            }
        });
    });
    idle().push(Idle { address, session, since: Instant::now() });
}

/// A session in use. Dropping it rolls back what was not committed.
pub struct Lease(Option<(Address, Box<dyn Session>)>);

impl Lease {
    pub(crate) fn new(address: Address, session: Box<dyn Session>) -> Lease {
        Lease(Some((address, session)))
    }
}

impl Deref for Lease {
    type Target = dyn Session;

    fn deref(&self) -> &Self::Target {
        &*self.0.as_ref().expect("only `drop` takes the session").1
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut *self.0.as_mut().expect("only `drop` takes the session").1
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((address, mut session)) = self.0.take()
            && session.recycle()
        {
            keep(address, session);
        }
    }
}
