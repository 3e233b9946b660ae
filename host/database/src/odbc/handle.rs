//! ODBC's handles, and their errors.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

use super::api::{self, Api, Code, Pointer};
use crate::{Failure, Result};

pub struct Handle {
    pub api: &'static Api,
    pub raw: Pointer,
    kind: i16,
    /// Where a statement is listed while it lives.
    listed: Option<Statements>,
}

/// A connection's statements, which another thread can cancel.
#[derive(Clone, Default)]
pub struct Statements(Arc<Mutex<Vec<usize>>>);

impl Statements {
    fn with(&self, change: impl FnOnce(&mut Vec<usize>)) {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
    }

    pub fn cancel(&self, api: &Api) {
        // SAFETY: a statement leaves the list before it is freed, and ODBC lets any thread cancel it.
        self.with(|all| all.iter().for_each(|raw| _ = unsafe { (api.cancel)(*raw as Pointer) }));
    }
}

pub fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

/// As the length of a string, says that a NUL ends it.
pub const TERMINATED: i16 = -3;

/// The string that a call has put in a buffer.
pub fn text_in(buffer: &[u16]) -> String {
    String::from_utf16_lossy(buffer.split(|unit| *unit == 0).next().unwrap_or_default())
}

impl Handle {
    pub fn new(
        api: &'static Api,
        kind: i16,
        parent: Option<&Handle>,
        listed: Option<Statements>,
    ) -> Result<Handle> {
        let mut raw = null_mut();
        // SAFETY: the parent is a live handle. Its owner drops it after this one.
        let code = unsafe {
            (api.allocate)(kind, parent.map_or(null_mut(), |parent| parent.raw), &mut raw)
        };
        parent.map(|parent| parent.check(code)).transpose()?;
        if raw.is_null() {
            return Err(Failure::general("the ODBC driver manager cannot start"));
        }
        listed.iter().for_each(|listed| listed.with(|all| all.push(raw as usize)));
        Ok(Handle { api, raw, kind, listed })
    }

    /// Whether the call had anything to work on.
    pub fn check(&self, code: Code) -> Result<bool> {
        match code {
            api::SUCCESS | api::SUCCESS_WITH_INFO => Ok(true),
            api::NO_DATA => Ok(false),
            _ => Err(self.failure()),
        }
    }

    /// The last call's first error, or else its first warning.
    pub fn failure(&self) -> Failure {
        let notes = self.notes();
        let first = notes.iter().find(|note| !note.state.starts_with("01")).or(notes.first());
        first
            .cloned()
            .unwrap_or_else(|| Failure::general("the ODBC driver failed, and gives no reason"))
    }

    /// All that the driver says of the last call.
    pub fn notes(&self) -> Vec<Failure> {
        let note = |number| {
            let (mut state, mut message, mut native, mut length) = ([0; 6], [0; 2048], 0, 0);
            // SAFETY: the buffers are as long as is said.
            let code = unsafe {
                (self.api.diagnose)(
                    self.kind,
                    self.raw,
                    number,
                    state.as_mut_ptr(),
                    &mut native,
                    message.as_mut_ptr(),
                    2047,
                    &mut length,
                )
            };
            matches!(code, api::SUCCESS | api::SUCCESS_WITH_INFO).then(|| {
                Failure::new(&text_in(&state), text_in(&message).trim().replace('\n', " "))
            })
        };
        (1..=20).map_while(note).collect()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.listed
            .iter()
            .for_each(|listed| listed.with(|all| all.retain(|raw| *raw != self.raw as usize)));
        // SAFETY: the handle is live, and nothing uses it after this.
        unsafe { (self.api.free)(self.kind, self.raw) };
    }
}
