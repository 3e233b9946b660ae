//! Dates as days since 1970-01-01 in the Gregorian calendar, and times as microseconds.
//!
//! These run once a cell, inside plugins, where a date library's range checks and size would show.

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
/// As a date or a timestamp, later than every other.
pub const INFINITY: i64 = i64::MAX;
/// As a date or a timestamp, earlier than every other.
pub const NEGATIVE_INFINITY: i64 = i64::MIN;

/// The dates of the years 1 to 9999.
pub const COMMON_DATES: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];
pub const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Counting from 1 March puts the leap day last. Whole 400-year eras keep the count positive.
const ERAS: i64 = 30_000;
const DAYS_PER_ERA: i64 = 146_097;
const DAYS_TO_1970: i64 = 719_468 + ERAS * DAYS_PER_ERA;

pub fn is_infinite(value: i64) -> bool {
    value == INFINITY || value == NEGATIVE_INFINITY
}

#[inline]
pub fn days_in_month(year: i64, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The date with these parts, if there is one. Year 0 is 1 BC.
#[inline]
pub fn date(year: i64, month: u32, day: u32) -> Option<i64> {
    let exists =
        (1..=12).contains(&month) && day >= 1 && (day <= 28 || day <= days_in_month(year, month));
    if !exists || year.unsigned_abs() >= (ERAS * 400) as u64 {
        return None;
    }
    let early = month <= 2;
    let year = (year + ERAS * 400) as u64 - u64::from(early);
    let month = u64::from(if early { month + 9 } else { month - 3 });
    let century = (year * 1_374_389_535) >> 37;
    let days = year * 365 + (year >> 2) - century + (century >> 2) + ((979 * month + 15) >> 5);
    Some(days as i64 + i64::from(day) - 1 - DAYS_TO_1970)
}

/// The year, month and day of a finite date.
#[inline]
pub fn parts(date: i64) -> (i64, u32, u32) {
    // Neri and Schneider's method: each division is by a constant, so it is a multiplication.
    let quarters = (date.wrapping_add(DAYS_TO_1970) as u64 & (u64::MAX >> 24)) * 4 + 3;
    let century = quarters / DAYS_PER_ERA as u64;
    let in_century = (quarters - century * DAYS_PER_ERA as u64) | 3;
    let year = (in_century * 2_939_745) >> 32;
    let in_year = ((in_century - year * 1461) >> 2) as u32;
    let scaled = 2141 * in_year + 197_913;
    let early = in_year >= 306;
    let month = (scaled >> 16) - if early { 12 } else { 0 };
    let day = (((scaled & 0xffff) * 31_345) >> 26) + 1;
    ((century * 100 + year) as i64 + i64::from(early) - ERAS * 400, month, day)
}

/// The days since Sunday, of a finite date.
#[inline]
pub fn weekday(date: i64) -> u32 {
    (date + 4).rem_euclid(7) as u32
}

/// A finite date's day of the year, from 1.
pub fn yearday(day: i64) -> u32 {
    date(parts(day).0, 1, 1).map_or(0, |first| day - first + 1) as u32
}

/// A finite date's ISO week, which belongs to the year that its Thursday is in.
pub fn iso_week(date: i64) -> u32 {
    yearday(date + 3 - i64::from((weekday(date) + 6) % 7)).div_ceil(7)
}

/// The time of day with these parts, if there is one.
#[inline]
pub fn time(hour: u32, minute: u32, second: u32, micros: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60 && micros < 1_000_000).then(|| {
        i64::from((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + i64::from(micros)
    })
}

/// The hour, minute, second and microsecond of a time of day.
#[inline]
pub fn time_parts(time: i64) -> (u32, u32, u32, u32) {
    let seconds = (time / MICROS_PER_SECOND) as u32;
    (seconds / 3600, seconds / 60 % 60, seconds % 60, (time % MICROS_PER_SECOND) as u32)
}

/// A date and a time of day as one timestamp, if it is in range.
#[inline]
pub fn timestamp(date: i64, time: i64) -> Option<i64> {
    if is_infinite(date) {
        return Some(date);
    }
    date.checked_mul(MICROS_PER_DAY)?.checked_add(time)
}

/// The date and the time of day of a timestamp.
#[inline]
pub fn split(timestamp: i64) -> (i64, i64) {
    if is_infinite(timestamp) {
        return (timestamp, 0);
    }
    (timestamp.div_euclid(MICROS_PER_DAY), timestamp.rem_euclid(MICROS_PER_DAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_follows_the_one_before() {
        let mut expected = date(-801, 1, 1).unwrap();
        for year in -801..=10_400 {
            for month in 1..=12 {
                for day in 1..=days_in_month(year, month) {
                    assert_eq!(date(year, month, day), Some(expected));
                    assert_eq!(parts(expected), (year, month, day));
                    expected += 1;
                }
            }
        }
        assert_eq!(date(1970, 1, 1), Some(0));
        assert_eq!(date(1900, 2, 29), None);
        assert_eq!(date(5_874_897, 12, 31).map(parts), Some((5_874_897, 12, 31)));
    }
}
