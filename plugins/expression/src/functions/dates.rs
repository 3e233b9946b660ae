//! Dates, times and timestamps. A result outside the years 1 to 9999 makes a bad row.

use restage_data::calendar::{self, COMMON_DATES, MICROS_PER_DAY, MICROS_PER_SECOND, WEEKDAYS};
use restage_data::{Rounding, Values, quoted};

use super::Body::{Float, Int};
use super::{Function, define, kernels};
use crate::eval::{Call, Outcome, Stop, Vector};

/// The Julian day number of 1970-01-01.
const JULIAN_1970: i64 = 2_440_588;
const NO_DATE: Stop = Stop::Because("is no date in the years 1 to 9999");

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("DateFromComponents(year integer, month integer, day integer) date",
        "That date. Example: DateFromComponents(2024, 2, 29) gives 2024-02-29",
        Int(date_from_parts)),
    define("YearFromDate(d date) integer",
        "The year. Example: YearFromDate('2024-03-05') gives 2024",
        Int(|a| Ok(parts(a)?.0))).kernel(|d, _| each_date(d, |(year, ..)| year)),
    define("MonthFromDate(d date) integer",
        "The month. Example: MonthFromDate('2024-03-05') gives 3",
        Int(|a| Ok(parts(a)?.1.into()))).kernel(|d, _| each_date(d, |(_, month, _)| month.into())),
    define("MonthDayFromDate(d date) integer",
        "The day of the month. Example: MonthDayFromDate('2024-03-05') gives 5",
        Int(|a| Ok(parts(a)?.2.into()))).kernel(|d, _| each_date(d, |(.., day)| day.into())),
    define("YeardayFromDate(d date) integer",
        "The day of the year. Example: YeardayFromDate('2024-03-05') gives 65",
        Int(|a| Ok(calendar::yearday(finite(a, 0)?).into()))),
    define("YearweekFromDate(d date) integer",
        "The week of the year: weeks start on Monday, and days before the first are in week 0. \
         For the ISO week, use the format `%W`. Example: YearweekFromDate('2023-01-09') gives 2",
        Int(|a| finite(a, 0).map(|d| ((calendar::yearday(d) + 6 - (calendar::weekday(d) + 6) % 7) / 7).into()))),
    define("WeekdayFromDate(d date, origin text = 'Sunday') integer",
        "The days since the last such weekday, from 0. Example: WeekdayFromDate('2024-03-05', 'Mon') gives 1",
        Int(days_since_weekday)),
    define("DaysInMonth(d date) integer",
        "The length of its month. Example: DaysInMonth('2024-02-10') gives 29",
        Int(|a| parts(a).map(|(year, month, _)| calendar::days_in_month(year, month).into()))),
    define("DaysInYear(d date) integer",
        "The length of its year. Example: DaysInYear('2100-01-01') gives 365",
        Int(|a| Ok(337 + i64::from(calendar::days_in_month(parts(a)?.0, 2))))),
    define("DaysSinceFromDate|DaysSinceFromDate2(d date, base date) bigint",
        "The days from `base` to `d`. Example: DaysSinceFromDate('2024-03-05', '2024-02-05') gives 29",
        Int(|a| Ok(finite(a, 0)? - finite(a, 1)?))),
    define("DateOffsetByDays(d date, days integer) date",
        "That many days later. Example: DateOffsetByDays('2024-03-05', -5) gives 2024-02-29",
        Int(|a| later(finite(a, 0)?, a.int(1)))),
    define("DateFromDaysSince|DateFromDaysSince2(days integer, base date = DateFromComponents(1970,1,1)) date",
        "That many days after `base`. Example: DateFromDaysSince(31) gives 1970-02-01",
        Int(|a| later(finite(a, 1)?, a.int(0)))),
    define("DateOffsetByComponents(d date, years integer, months integer, days integer) date",
        "Adds the years and months, stopping at a month's last day, and then the days. \
         Example: DateOffsetByComponents('2024-01-31', 0, 1, 0) gives 2024-02-29",
        Int(|a| shifted(a, finite(a, 0)?))),
    define("NextWeekdayFromDate(d date, weekday text) date",
        "The first such weekday on or after `d`. Example: NextWeekdayFromDate('2024-03-05', 'Friday') gives 2024-03-08",
        Int(|a| nth_weekday(a, 1))),
    define("PreviousWeekdayFromDate(d date, weekday text) date",
        "The last on or before `d`. Example: PreviousWeekdayFromDate('2024-03-05', 'Fri') gives 2024-03-01",
        Int(|a| nth_weekday(a, -1))),
    define("NthWeekdayFromDate(d date, weekday text, n integer) date",
        "The `n`th on or after `d`, or for `-n` on or before. Example: NthWeekdayFromDate('2024-03-01', 'Sun', 2) gives 2024-03-10",
        Int(|a| nth_weekday(a, a.int(2)))),
    define("JulianDayFromDate(d date) bigint",
        "The astronomers' day number. Example: JulianDayFromDate('2000-01-01') gives 2451545",
        Int(|a| Ok(finite(a, 0)? + JULIAN_1970))),
    define("DateFromJulianDay(n integer) date",
        "The reverse. Example: DateFromJulianDay(2451546) gives 2000-01-02",
        Int(|a| later(-JULIAN_1970, a.int(0)))),
    define("TimeFromComponents(hour integer, minute integer, second integer, microsecond integer = 0) time",
        "That time of day. Example: TimeFromComponents(14, 30, 5, 250000) gives 14:30:05.25",
        Int(|a| time_from_parts(a, 0, a.int(3)))),
    define("HoursFromTime(t time) integer",
        "The hour. Example: HoursFromTime('14:30:05') gives 14",
        Int(|a| Ok(calendar::time_parts(a.int(0)).0.into()))),
    define("MinutesFromTime(t time) integer",
        "The minute. Example: MinutesFromTime('14:30:05') gives 30",
        Int(|a| Ok(calendar::time_parts(a.int(0)).1.into()))),
    define("SecondsFromTime(t time) double",
        "The second, with its fraction. Example: SecondsFromTime('14:30:05.25') gives 5.25",
        Float(|a| Ok(seconds(a.int(0) % (60 * MICROS_PER_SECOND))))),
    define("MicroSecondsFromTime(t time) integer",
        "The fraction of the second, in millionths. Example: MicroSecondsFromTime('14:30:05.25') gives 250000",
        Int(|a| Ok(a.int(0) % MICROS_PER_SECOND))),
    define("MidnightSecondsFromTime(t time) double",
        "The seconds since midnight. Example: MidnightSecondsFromTime('01:00:05') gives 3605",
        Float(|a| Ok(seconds(a.int(0))))),
    define("TimeFromMidnightSeconds(seconds number) time",
        "The reverse. Example: TimeFromMidnightSeconds(3605) gives 01:00:05",
        Int(|a| Some(micros(a, 0)?).filter(|time| (0..MICROS_PER_DAY).contains(time)).ok_or(Stop::Because("is no time of day")))),
    define("TimeOffsetBySeconds(t time, seconds number) time",
        "That much later, round the clock. Example: TimeOffsetBySeconds('23:59:59', 1.5) gives 00:00:00.5",
        Int(|a| Ok((a.int(0) + micros(a, 1)? % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY)))),
    define("TimeOffsetByComponents(t time, hours integer, minutes integer, seconds number) time",
        "The same. Example: TimeOffsetByComponents('01:00:00', -2, 15, 0) gives 23:15:00",
        Int(|a| Ok((a.int(0) + duration(a, 1)? % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY)))),
    define("TimestampToDate(ts timestamp) date",
        "Its date. Example: TimestampToDate('2024-03-05 14:30:00') gives 2024-03-05",
        Int(|a| Ok(calendar::split(a.int(0)).0))),
    define("TimestampToTime(ts timestamp) time",
        "Its time of day. Example: TimestampToTime('2024-03-05 14:30:00') gives 14:30:00",
        Int(|a| Ok(calendar::split(finite(a, 0)?).1))),
    define("TimestampFromDateTime|TimestampFromDate(d date, t time) timestamp",
        "Both together. Example: TimestampFromDateTime('2024-03-05', '14:30:00') gives 2024-03-05 14:30:00",
        Int(|a| calendar::timestamp(a.int(0), a.int(1)).ok_or(NO_DATE))),
    define("TimestampFromTime|TimestampFromTime2(t time, day timestamp) timestamp",
        "That time, on the date of `day`. Example: TimestampFromTime('08:00:00', '2024-03-05') gives 2024-03-05 08:00:00",
        Int(|a| calendar::timestamp(calendar::split(a.int(1)).0, a.int(0)).ok_or(NO_DATE))),
    define("SecondsSinceFromTimestamp|SecondsSinceFromTimestamp2(ts timestamp, base timestamp) double",
        "The seconds from `base` to `ts`. Example: SecondsSinceFromTimestamp('2024-03-05 00:01:30', '2024-03-05') gives 90",
        Float(|a| finite(a, 0)?.checked_sub(finite(a, 1)?).map(seconds).ok_or(Stop::OVERFLOW))),
    define("TimestampOffsetBySeconds(ts timestamp, seconds number) timestamp",
        "That much later. Example: TimestampOffsetBySeconds('2024-03-05 00:00:00', -1) gives 2024-03-04 23:59:59",
        Int(|a| moment(finite(a, 0)?, micros(a, 1)?))),
    define("TimestampFromSecondsSince|TimestampFromSecondsSince2|TimestampFromTimet(seconds number, base timestamp = StringToTimestamp('1970-01-01')) timestamp",
        "That many seconds after `base`. Example: TimestampFromTimet(86400) gives 1970-01-02 00:00:00",
        Int(|a| moment(finite(a, 1)?, micros(a, 0)?))),
    define("TimetFromTimestamp(ts timestamp) bigint",
        "The whole seconds since 1970, in no zone. Example: TimetFromTimestamp('1970-01-02 00:00:00') gives 86400",
        Int(|a| Ok(finite(a, 0)?.div_euclid(MICROS_PER_SECOND)))),
    define("TimestampOffsetByComponents(ts timestamp, years integer, months integer, days integer, hours integer, minutes integer, seconds number) timestamp",
        "Shifts its date as `DateOffsetByComponents` does, and then adds the rest. \
         Example: TimestampOffsetByComponents('2024-03-05 23:00:00', 1, 0, 0, 2, 0, 0) gives 2025-03-06 01:00:00",
        Int(|a| {
            let (date, time) = calendar::split(finite(a, 0)?);
            moment(shifted(a, date)? * MICROS_PER_DAY + time, duration(a, 4)?)
        })),
];

#[inline]
fn finite(a: &Call, argument: usize) -> Outcome<i64> {
    Some(a.int(argument))
        .filter(|value| !calendar::is_infinite(*value))
        .ok_or(Stop::Because("needs a finite date"))
}

fn parts(a: &Call) -> Outcome<(i64, u32, u32)> {
    finite(a, 0).map(calendar::parts)
}

#[inline(always)]
fn each_date(dates: &[Vector], part: impl Fn((i64, u32, u32)) -> i64) -> Option<Values> {
    let dates = kernels::ints(&dates[0]).filter(|dates| kernels::bits(dates) < 32)?;
    Some(Values::Int(dates.iter().map(|date| part(calendar::parts(*date))).collect()))
}

#[inline]
pub fn later(date: i64, days: i64) -> Outcome<i64> {
    date.checked_add(days).filter(|date| COMMON_DATES.contains(date)).ok_or(NO_DATE)
}

pub fn moment(timestamp: i64, micros: i64) -> Outcome<i64> {
    let timestamp = timestamp.checked_add(micros).ok_or(NO_DATE)?;
    later(calendar::split(timestamp).0, 0).map(|_| timestamp)
}

fn part(a: &Call, argument: usize) -> u32 {
    u32::try_from(a.int(argument)).unwrap_or(u32::MAX)
}

pub fn date_from_parts(a: &Call) -> Outcome<i64> {
    later(calendar::date(a.int(0), part(a, 1), part(a, 2)).ok_or(NO_DATE)?, 0)
}

/// From three arguments, starting at `first`.
pub fn time_from_parts(a: &Call, first: usize, micros: i64) -> Outcome<i64> {
    let micros = u32::try_from(micros).unwrap_or(u32::MAX);
    let time = calendar::time(part(a, first), part(a, first + 1), part(a, first + 2), micros);
    time.ok_or(Stop::Because("is no time of day"))
}

/// By the years, months and days in arguments 1 to 3.
fn shifted(a: &Call, date: i64) -> Outcome<i64> {
    let (year, month, day) = calendar::parts(date);
    let bounded = |argument| a.int(argument).clamp(-1 << 32, 1 << 32);
    let months = (year + bounded(1)) * 12 + i64::from(month) - 1 + bounded(2);
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12) as u32 + 1);
    let date = calendar::date(year, month, day.min(calendar::days_in_month(year, month)));
    later(date.ok_or(NO_DATE)?, a.int(3))
}

fn seconds(micros: i64) -> f64 {
    micros as f64 / MICROS_PER_SECOND as f64
}

fn micros(a: &Call, argument: usize) -> Outcome<i64> {
    let micros = a.number(argument)?.digits(6, Rounding::HalfAway);
    micros.and_then(|micros| micros.try_into().ok()).ok_or(Stop::OVERFLOW)
}

/// The hours, minutes and seconds in three arguments, starting at `first`.
fn duration(a: &Call, first: usize) -> Outcome<i64> {
    let (hours, minutes, micros) = (a.int(first), a.int(first + 1), micros(a, first + 2)?);
    let minutes = hours.checked_mul(60).and_then(|from_hours| from_hours.checked_add(minutes));
    minutes
        .and_then(|minutes| minutes.checked_mul(60 * MICROS_PER_SECOND)?.checked_add(micros))
        .ok_or(Stop::OVERFLOW)
}

fn weekday_named(name: &str) -> Result<u32, String> {
    let is_named =
        |day: &&str| [*day, &day[..3]].iter().any(|day| day.eq_ignore_ascii_case(name.trim()));
    let day = WEEKDAYS.iter().position(is_named).map(|day| day as u32);
    day.ok_or_else(|| format!("{} is not a weekday, such as Monday or Mon", quoted(name)))
}

fn days_since_weekday(a: &Call) -> Outcome<i64> {
    let origin = *a.prepared(1, weekday_named)?;
    Ok(((calendar::weekday(finite(a, 0)?) + 7 - origin) % 7).into())
}

fn nth_weekday(a: &Call, n: i64) -> Outcome<i64> {
    let since = days_since_weekday(a)?;
    let first = match n {
        0 => return Err(Stop::Because("counts from 1, or back from -1")),
        1.. => (7 - since) % 7,
        _ => -since,
    };
    later(a.int(0) + first, (n - n.signum()).saturating_mul(7))
}
