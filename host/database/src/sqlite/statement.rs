//! A prepared statement, on SQLite's own interface.
//!
//! rusqlite's statement borrows its connection, so it cannot be kept beside it from call to call,
//! and it copies every string that it binds. All of the driver's `unsafe` is here.

use std::ffi::{CStr, c_char, c_int};
use std::{ptr, slice};

use restage_data::Value;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

use super::failure;
use crate::{Failure, Result, Statement};

/// It stays with its connection, in one `Sqlite`, and is dropped first. SQLite also refuses to
/// close a connection that has statements, so the pointers below are always valid.
pub(super) struct Prepared {
    connection: *mut ffi::sqlite3,
    /// Null for text that holds no statement, which each call used here allows.
    statement: *mut ffi::sqlite3_stmt,
}

// SAFETY: it moves between threads only together with its connection.
unsafe impl Send for Prepared {}

impl Prepared {
    pub fn new(connection: &Connection, sql: &str) -> Result<Prepared> {
        let length = c_int::try_from(sql.len()).map_err(|_| Failure::general("too much SQL"))?;
        // SAFETY: `sql` has `length` bytes, and `rest` is left pointing within them or at their end.
        let (prepared, code, used) = unsafe {
            let (connection, mut statement, mut rest) =
                (connection.handle(), ptr::null_mut(), ptr::null());
            let start = sql.as_ptr().cast::<c_char>();
            let code =
                ffi::sqlite3_prepare_v2(connection, start, length, &mut statement, &mut rest);
            (Prepared { connection, statement }, code, rest.addr().wrapping_sub(start.addr()))
        };
        prepared.check(code)?;
        match sql.get(used..).map(str::trim) {
            Some("") => Ok(prepared),
            _ => Err(Failure::new("42601", "there is more here than one statement")),
        }
    }

    pub fn bound(connection: &Connection, statement: &Statement) -> Result<Prepared> {
        let mut prepared = Prepared::new(connection, &statement.text)?;
        prepared.expect_values(statement.values.len())?;
        for (index, value) in statement.values.iter().enumerate() {
            let text = value.to_string();
            let cell = match *value {
                Value::Null => ValueRef::Null,
                Value::Boolean(truth) => ValueRef::Integer(truth.into()),
                Value::Int(number) => ValueRef::Integer(number),
                Value::Double(number) => ValueRef::Real(number),
                Value::Bytes(ref bytes) => ValueRef::Blob(bytes),
                _ => ValueRef::Text(text.as_bytes()),
            };
            // SAFETY: SQLite copies a transient value at once.
            let code = unsafe { prepared.bind(index, cell, ffi::SQLITE_TRANSIENT()) };
            prepared.check(code)?;
        }
        Ok(prepared)
    }

    /// SQLite would take a placeholder that has no value as NULL.
    pub fn expect_values(&self, count: usize) -> Result<()> {
        // SAFETY: see the type.
        match unsafe { ffi::sqlite3_bind_parameter_count(self.statement) } as usize {
            places if places == count => Ok(()),
            _ => Err(Failure::new("07001", "the statement has a placeholder that nothing fills")),
        }
    }

    /// Runs the statement to its end, with these values.
    #[inline]
    pub fn run<'a>(&mut self, cells: impl Iterator<Item = ValueRef<'a>>) -> Result<()> {
        let run = || {
            for (index, cell) in cells.enumerate() {
                // SAFETY: the cell outlives this call, which clears the bindings before it returns.
                let code = unsafe { self.bind(index, cell, ffi::SQLITE_STATIC()) };
                self.check(code)?;
            }
            while self.step()? {}
            Ok(())
        };
        let result = { run }();
        // SAFETY: see the type.
        unsafe {
            ffi::sqlite3_reset(self.statement);
            ffi::sqlite3_clear_bindings(self.statement);
        }
        result
    }

    /// # Safety
    /// A static cell must live until it is unbound.
    #[inline(always)]
    unsafe fn bind(
        &mut self,
        index: usize,
        cell: ValueRef,
        lifetime: ffi::sqlite3_destructor_type,
    ) -> c_int {
        let (to, at) = (self.statement, index as c_int + 1);
        // SAFETY: a slice's pointer is never null, so an empty value does not become NULL.
        unsafe {
            match cell {
                ValueRef::Null => ffi::sqlite3_bind_null(to, at),
                ValueRef::Integer(number) => ffi::sqlite3_bind_int64(to, at, number),
                ValueRef::Real(number) => ffi::sqlite3_bind_double(to, at, number),
                ValueRef::Text(text) => {
                    let (start, utf8) = (text.as_ptr().cast(), ffi::SQLITE_UTF8 as u8);
                    ffi::sqlite3_bind_text64(to, at, start, text.len() as u64, lifetime, utf8)
                }
                ValueRef::Blob(bytes) => {
                    let start = bytes.as_ptr().cast();
                    ffi::sqlite3_bind_blob64(to, at, start, bytes.len() as u64, lifetime)
                }
            }
        }
    }

    /// Moves to the next row, if there is one. After the last it must not be called again.
    #[inline]
    pub fn step(&mut self) -> Result<bool> {
        if self.statement.is_null() {
            return Ok(false);
        }
        // SAFETY: see the type.
        match unsafe { ffi::sqlite3_step(self.statement) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            code => self.check(code).map(|()| false),
        }
    }

    #[inline]
    pub fn cell(&self, column: usize) -> ValueRef<'_> {
        // SAFETY: the bytes stay put until the next `step`, which needs `self` for itself.
        unsafe {
            let value = ffi::sqlite3_column_value(self.statement, column as c_int);
            let bytes = |start: *const u8| match start.is_null() {
                true => &[][..],
                false => slice::from_raw_parts(start, ffi::sqlite3_value_bytes(value) as usize),
            };
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => ValueRef::Text(bytes(ffi::sqlite3_value_text(value))),
                ffi::SQLITE_BLOB => ValueRef::Blob(bytes(ffi::sqlite3_value_blob(value).cast())),
                _ => ValueRef::Null,
            }
        }
    }

    /// Each column's name, and its declared type or nothing.
    pub fn columns(&self) -> Vec<(String, String)> {
        // SAFETY: see the type.
        unsafe {
            let column = |index| {
                let name = ffi::sqlite3_column_name(self.statement, index);
                (owned(name), owned(ffi::sqlite3_column_decltype(self.statement, index)))
            };
            (0..ffi::sqlite3_column_count(self.statement)).map(column).collect()
        }
    }

    pub fn only_reads(&self) -> bool {
        // SAFETY: see the type.
        unsafe { ffi::sqlite3_stmt_readonly(self.statement) != 0 }
    }

    #[inline]
    fn check(&self, code: c_int) -> Result<()> {
        if code == ffi::SQLITE_OK {
            return Ok(());
        }
        // SAFETY: see the type.
        Err(unsafe {
            let message = owned(ffi::sqlite3_errmsg(self.connection));
            failure(ffi::sqlite3_extended_errcode(self.connection), message)
        })
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // SAFETY: see the type.
        unsafe { ffi::sqlite3_finalize(self.statement) };
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn owned(text: *const c_char) -> String {
    match text.is_null() {
        true => String::new(),
        false => unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned(),
    }
}

/// Whether a commit would fail on a deferred foreign key.
pub(super) fn breaks_foreign_keys(connection: &Connection) -> bool {
    let (mut broken, mut unused) = (0, 0);
    // SAFETY: the connection is open, and both numbers can be written.
    unsafe {
        let status = ffi::SQLITE_DBSTATUS_DEFERRED_FKS;
        ffi::sqlite3_db_status(connection.handle(), status, &mut broken, &mut unused, 0);
    }
    broken != 0
}

/// Makes the disk take all that has been written to the connection's file, by any connection.
pub(super) fn sync_file(connection: &Connection) {
    let mut file: *mut ffi::sqlite3_file = ptr::null_mut();
    // SAFETY: the connection is open and idle, and owns the file, whose methods are set if it is open.
    unsafe {
        let (ask, answer) = (ffi::SQLITE_FCNTL_FILE_POINTER, (&raw mut file).cast());
        ffi::sqlite3_file_control(connection.handle(), c"main".as_ptr(), ask, answer);
        if let Some(sync) = file.as_ref().and_then(|file| file.pMethods.as_ref()?.xSync) {
            sync(file, ffi::SQLITE_SYNC_NORMAL);
        }
    }
}
