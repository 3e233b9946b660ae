//! Functions of the row's place, of the run, and of chance.

use std::cell::Cell;

use super::Body::{Int, Stage, Text};
use super::Effect::{Noticed, Ordered, Outside};
use super::{Function, define};
use crate::eval::{self, Call, Outcome, Stop};
use crate::{Level, StageFunction};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("LastRow() test",
        "Whether this is a transformer's last input row.",
        Stage(StageFunction::LastRow)),
    define("LastRowInGroup(column any...) test",
        "Whether one of these columns changes on the next row, or there is none. See [groups](transformer.md#groups).",
        Stage(StageFunction::LastRowInGroup)),
    define("SaveInputRecord() bigint",
        "In a stage variable: queues the input row, and gives the queue's length.",
        Int(|a| Ok(a.world.save_record()?))).with(Ordered),
    define("GetSavedInputRecord() bigint",
        "In a loop variable: makes the next queued row the input row, and gives its number in the queue.",
        Int(|a| Ok(a.world.next_saved_record()?))).with(Ordered),
    define("GetPartitionNum() integer",
        "0: a stage sees one stream, however many workers run it. Example: GetPartitionNum() gives 0",
        Int(|_| Ok(0))),
    define("GetNumOfPartitions() integer",
        "1, for the same reason. Example: GetNumOfPartitions() gives 1",
        Int(|_| Ok(1))),
    define("GetEnvironment(name text) text",
        "An environment variable, or the empty text if it is not set. Example: GetEnvironment('LANG') gives C",
        Text(|a, out| {
            let found = a.world.lookup(&format!("${}", a.text(0).trim_start_matches('$')));
            out.give(&found.and_then(|(_, value)| value.to_text()).unwrap_or_default())
        })).with(Outside),
    define("PrintMessage(s text) text",
        "Logs `s`, and gives it. Example: PrintMessage('seen') gives seen",
        Text(|a, out| log(a, Level::Info, out))).with(Noticed),
    define("PrintWarning(s text) text",
        "The same as a warning, which the run counts. Example: PrintWarning('odd') gives odd",
        Text(|a, out| log(a, Level::Warning, out))).with(Noticed),
    define("ForceError(s text) text",
        "Fails the job with this message, even where bad rows are set aside. Example: If 1 Then 'fine' Else ForceError('no') gives fine",
        Text(|a, _| {
            let message = if a.is_null(0) { "ForceError was called" } else { a.text(0) };
            a.world.abort(message);
            Err(Stop::Said(message.into()))
        })).with(Noticed).seeing_nulls(),
    define("SetUserStatus(s text) text",
        "Sets what a sequence reads as the job's `$UserStatus`, and gives it. The last row's stands. Example: SetUserStatus('done') gives done",
        Text(|a, out| {
            a.world.set_user_status(a.text(0));
            out.give(a.text(0))
        })).with(Ordered),
    define("SetCustomSummaryInfo|SetCustomMetadataInfo|SendCustomReport|SendCustomInstanceReport(name text, description text, value text) integer",
        "Logs the value under that name, and gives 0. Example: SendCustomReport('late', 'orders overdue', 12) gives 0",
        Int(|a| {
            a.world.log(Level::Info, &format!("{} ({}): {}", a.text(0), a.text(1), a.text(2)));
            Ok(0)
        })).with(Noticed),
    define("Rand|Random() bigint",
        "A random number from 0 to 4294967295. It is not fit for secrets. Example: Rand() < 4294967296 gives 1",
        Int(|a| Ok((random(a) >> 32) as i64))).with(Ordered),
    define("Rnd(n integer) bigint",
        "A random number from 0 up to, and without, `n`. Example: Rnd(1) gives 0",
        Int(|a| Ok((random(a) >> 1).checked_rem(a.int(0).unsigned_abs()).unwrap_or(0) as i64 * a.int(0).signum()))).with(Ordered),
    define("Srandom(seed integer) integer",
        "Starts the random numbers from a seed, so that they repeat, and gives 0. Example: Srandom(7) + Rand() = Srandom(7) + Rand() gives 1",
        Int(|a| {
            SEED.set(Some(a.int(0) as u64));
            Ok(0)
        })).with(Ordered),
];

thread_local! {
    static SEED: Cell<Option<u64>> = const { Cell::new(None) };
}

fn random(a: &Call) -> u64 {
    let mut generator =
        fastrand::Rng::with_seed(SEED.get().unwrap_or_else(|| a.world.now().0 as u64));
    let number = generator.u64(..);
    SEED.set(Some(generator.get_seed()));
    number
}

fn log(a: &Call, level: Level, out: &mut eval::Text) -> Outcome<()> {
    a.world.log(level, a.text(0));
    out.give(a.text(0))
}
