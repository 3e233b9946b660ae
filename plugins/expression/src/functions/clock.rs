//! The clock, and time zones.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use restage_data::calendar::{self, MICROS_PER_DAY, MICROS_PER_SECOND, MONTHS};
use restage_data::{Value, quoted};

use super::Body::{Int, Text};
use super::Effect::Outside;
use super::dates::{date_from_parts, moment, time_from_parts};
use super::{Function, define};
use crate::World;
use crate::eval::{self, Call, Outcome, Stop};

/// 1970-01-01, as BASIC counts days.
pub const BASIC_1970: i64 = 732;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("CurrentDate() date",
        "Today, in the local zone. These examples are for one instant. Example: CurrentDate() gives 2024-03-05",
        Int(|a| Ok(today(a)))).with(Outside),
    define("CurrentTime() time",
        "The time of day, in whole seconds. Example: CurrentTime() gives 14:30:15",
        Int(|a| Ok(calendar::split(in_seconds(a)).1))).with(Outside),
    define("CurrentTimeMS() time",
        "The same in microseconds. Example: CurrentTimeMS() gives 14:30:15.25",
        Int(|a| Ok(calendar::split(now(a)).1))).with(Outside),
    define("CurrentTimestamp() timestamp",
        "Now, in whole seconds. Example: CurrentTimestamp() gives 2024-03-05 14:30:15",
        Int(|a| Ok(in_seconds(a)))).with(Outside),
    define("CurrentTimestampMS() timestamp",
        "The same in microseconds. Example: CurrentTimestampMS() gives 2024-03-05 14:30:15.25",
        Int(|a| Ok(now(a)))).with(Outside),
    define("TimeDate() text",
        "Now, as text. Example: TimeDate() gives 14:30:15 05 Mar 2024",
        Text(|a, out| {
            let (date, time) = calendar::split(in_seconds(a));
            let (year, month, day) = calendar::parts(date);
            out.give(&format!("{} {day:02} {} {year}", Value::Time(time), &MONTHS[month as usize - 1][..3]))
        })).with(Outside),
    define("Date() integer",
        "The days since 1967-12-31, as `Oconv` takes them. Example: Date() gives 20519",
        Int(|a| Ok(today(a) + BASIC_1970))).with(Outside),
    define("Time() integer",
        "The seconds since midnight. Example: Time() gives 52215",
        Int(|a| Ok(calendar::split(now(a)).1 / MICROS_PER_SECOND))).with(Outside),
    define("ConvertTimeZone(year integer, month integer, day integer, hour integer, minute integer, second integer, from text, to text) text",
        "That time in another zone. A zone is a place, such as `Europe/Paris`, or an abbreviation, such as `PST`, whose offset is fixed. \
         A time that is skipped makes a bad row, and one that is repeated is the earlier. \
         Example: ConvertTimeZone(2024, 7, 1, 12, 0, 0, 'Europe/Paris', 'UTC') gives 2024-07-01 10:00:00",
        Text(convert_zone)).with(Outside),
];

fn now(a: &Call) -> i64 {
    let (micros, offset) = a.world.now();
    micros + i64::from(offset) * MICROS_PER_SECOND
}

fn in_seconds(a: &Call) -> i64 {
    let now = now(a);
    now - now.rem_euclid(MICROS_PER_SECOND)
}

pub fn today(a: &Call) -> i64 {
    calendar::split(now(a)).0
}

/// Each with its hours ahead of UTC.
#[rustfmt::skip]
const ABBREVIATIONS: [(&str, i32); 19] = [
    ("UTC", 0), ("GMT", 0), ("BST", 1), ("CET", 1), ("CEST", 2), ("EET", 2), ("EEST", 3), ("JST", 9),
    ("AEST", 10), ("AEDT", 11), ("HST", -10), ("PST", -8), ("PDT", -7), ("MST", -7), ("MDT", -6),
    ("CST", -6), ("CDT", -5), ("EST", -5), ("EDT", -4),
];

const DAY: i64 = MICROS_PER_DAY / MICROS_PER_SECOND;

struct Zone {
    name: String,
    fixed: Option<i32>,
    /// The offset at the start of each day that has been asked about.
    days: RefCell<BTreeMap<i64, Option<i32>>>,
}

impl Zone {
    fn of(a: &Call, argument: usize) -> Outcome<Rc<Zone>> {
        a.prepared(argument, |name| {
            let fixed = ABBREVIATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
            if fixed.is_none() && a.world.zone_offset(name, 0).is_none() {
                return Err(format!(
                    "{} is not a time zone, such as America/Chicago",
                    quoted(name)
                ));
            }
            Ok(Zone {
                name: name.into(),
                fixed: fixed.map(|(_, hours)| hours * 3600),
                days: RefCell::default(),
            })
        })
    }

    /// The seconds by which it is ahead of UTC at an instant.
    fn offset(&self, world: &dyn World, seconds: i64) -> Outcome<i64> {
        // The rules end a day short of the year 10000.
        let ask = |seconds: i64| world.zone_offset(&self.name, seconds.min(253_402_000_000));
        let on = |day| *self.days.borrow_mut().entry(day).or_insert_with(|| ask(day * DAY));
        let day = seconds.div_euclid(DAY);
        let all_day = || on(day).filter(|offset| on(day + 1) == Some(*offset));
        self.fixed.or_else(all_day).or_else(|| ask(seconds)).map(i64::from).ok_or(Stop::OVERFLOW)
    }
}

fn convert_zone(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let (from, to) = (Zone::of(a, 6)?, Zone::of(a, 7)?);
    let local = date_from_parts(a)? * DAY + time_from_parts(a, 3, 0)? / MICROS_PER_SECOND;
    for near in [local - DAY, local + DAY] {
        let instant = local - from.offset(a.world, near)?;
        if instant + from.offset(a.world, instant)? == local {
            let there = (instant + to.offset(a.world, instant)?) * MICROS_PER_SECOND;
            out.push_value(&Value::Timestamp(moment(there, 0)?));
            return Ok(());
        }
    }
    Err(Stop::Because("is a time that the clocks skip there"))
}
