//! What expressions reach beyond their row, mapped to the host's `context`.

use std::cell::RefCell;

use restage_expression::{Level, World};
use restage_sdk::context::{self, Variable};
use restage_sdk::data::{DataType, Rounding, Value, text};

use crate::run::Saved;

#[derive(Default)]
pub struct Context {
    pub saved: RefCell<Saved>,
    aborted: RefCell<Option<String>>,
    is_lossy: bool,
}

impl Context {
    /// For planning, which chooses the conversions.
    pub fn new(is_lossy: bool) -> Context {
        Context { is_lossy, ..Context::default() }
    }

    /// Fails if an expression has asked for that.
    pub fn go_on(&self) -> Result<(), String> {
        self.aborted.take().map_or(Ok(()), Err)
    }
}

pub fn value_of(variable: &Variable) -> Result<Value<'static>, String> {
    let read = |written| text::parse(written, variable.ty, Rounding::Exact).map(Value::into_owned);
    variable.text.as_deref().map_or(Ok(Value::Null), read)
}

impl World for Context {
    fn lookup(&self, name: &str) -> Option<(DataType, Value<'static>)> {
        let variable = context::lookup(name)?;
        Some((variable.ty, value_of(&variable).ok()?))
    }

    fn now(&self) -> (i64, i32) {
        context::now()
    }

    fn zone_offset(&self, zone: &str, seconds: i64) -> Option<i32> {
        context::zone_offset(zone, seconds)
    }

    fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Info => context::Level::Info,
            Level::Warning => context::Level::Warning,
        };
        context::log(level, message);
    }

    fn set_user_status(&self, status: &str) {
        context::set_user_status(status);
    }

    fn is_lossy(&self) -> bool {
        self.is_lossy
    }

    fn abort(&self, message: &str) {
        self.aborted.borrow_mut().get_or_insert_with(|| message.into());
    }

    fn next_key(&self, counter: &str, least: i64) -> Result<i64, String> {
        restage_sdk::counters::take(counter, 1, least)
    }

    fn save_record(&self) -> Result<i64, String> {
        self.saved.borrow_mut().save()
    }

    fn next_saved_record(&self) -> Result<i64, String> {
        self.saved.borrow_mut().fetch()
    }
}
