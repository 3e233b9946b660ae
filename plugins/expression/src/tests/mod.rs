//! Tests of the language as a whole.

mod functions;
mod fuzz;
mod language;
mod reference;

use std::cell::RefCell;

use restage_data::{DataType, Value};

use crate::{Expression, Level, Local, World};

/// It is always 2024-03-05 14:30:15.25 here, an hour ahead of UTC.
#[derive(Default)]
struct Fixed {
    log: RefCell<Vec<String>>,
}

impl World for Fixed {
    fn lookup(&self, name: &str) -> Option<(DataType, Value<'static>)> {
        let text = match name {
            "a.$ReturnValue" => "3",
            "a.$CommandOutput" => "  12",
            "ls.$CommandOutput" => "x.csv\ny.csv",
            "loop.$Counter" => "009",
            "$RV_[GJ NAME]" => "LOAD",
            "$LANG" => "C",
            _ => return None,
        };
        Some((DataType::TEXT, Value::Text(text.into())))
    }

    fn now(&self) -> (i64, i32) {
        (1_709_645_415_250_000, 3600)
    }

    fn zone_offset(&self, zone: &str, seconds: i64) -> Option<i32> {
        Local::offset_in(zone, seconds)
    }

    fn log(&self, _: Level, message: &str) {
        self.log.borrow_mut().push(message.into());
    }

    fn set_user_status(&self, status: &str) {
        self.log.borrow_mut().push(status.into());
    }
}

/// The value as text, or the error.
fn assigned(text: &str, target: Option<&str>) -> Result<String, String> {
    let target = target.map(|ty| ty.parse().unwrap());
    let value = Expression::parse(text).and_then(|e| e.evaluate_in(&Fixed::default(), target));
    value.map(|(_, value)| value.to_string()).map_err(|error| error.to_string())
}

#[track_caller]
fn gives(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(assigned(text, None).as_deref(), Ok(*expected), "{text}");
    }
}

#[track_caller]
fn refuses(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let result = assigned(text, None);
        assert!(result.as_ref().is_err_and(|why| why.contains(expected)), "{text}: {result:?}");
    }
}
