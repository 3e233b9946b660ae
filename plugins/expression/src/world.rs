//! All that an expression can reach beyond its row.

use restage_data::{DataType, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
}

pub const NO_COUNTERS: &str = "only a job or a sequence takes keys";

pub trait World {
    /// A parameter or variable, by its name as an expression spells it.
    fn lookup(&self, name: &str) -> Option<(DataType, Value<'static>)>;
    /// Microseconds since 1970 in UTC, and the local zone's offset in seconds.
    fn now(&self) -> (i64, i32);
    /// How many seconds a zone such as `Europe/Paris` is ahead of UTC, that long after 1970.
    fn zone_offset(&self, zone: &str, seconds: i64) -> Option<i32>;
    fn log(&self, level: Level, message: &str);
    fn set_user_status(&self, status: &str);

    /// Whether conversions lose what DataStage's do, with a warning, and make no bad rows.
    fn is_lossy(&self) -> bool {
        false
    }

    /// Makes the row's failure the job's, even where bad rows are set aside.
    fn abort(&self, _message: &str) {}

    /// The next number of one of the project's counters, and none below `least`.
    fn next_key(&self, _counter: &str, _least: i64) -> Result<i64, String> {
        Err(NO_COUNTERS.into())
    }

    /// Queues the input row, and returns the queue's length.
    fn save_record(&self) -> Result<i64, String> {
        Err("only a transformer saves records".into())
    }

    /// Makes the next saved row the input row, and returns its number among those saved with it.
    fn next_saved_record(&self) -> Result<i64, String> {
        Err("only a transformer saves records".into())
    }
}
