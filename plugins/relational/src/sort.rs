//! The `sort` stage.

use restage_sdk::data::codec::{Decoder, Encoder};
use restage_sdk::data::{DataType, Values};
use restage_sdk::stores::{self, SortKey, Sorter};
use restage_sdk::{
    Batch, OutputPlan, Part, Piece, Planned, Problems, Request, Result, Stage, StageType, emit,
    relay,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::feed::{Feed, Feeds, kept};
use crate::{keys, stage};

/// Puts rows in the order of their keys. Rows with equal keys keep the order that they had.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The columns to sort by, each as `NAME [asc|desc] [nulls first|nulls last] [caseless]`.
    keys: Vec<String>,
    /// The name of a column to add, which is 1 in the first row of each key and else 0.
    key_change: Option<String>,
    /// Keeps only the first row of each key.
    #[serde(default)]
    unique: bool,
}

impl StageType for Settings {
    const NAME: &'static str = "sort";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let (input, mut problems) = (request.only_input()?, Problems::default());
        keys::require(&self.keys, "/keys")?;
        let keys = keys::ordering(&self.keys, input, &mut problems);
        let mut output = OutputPlan::copy("", 0, &input.schema);
        if let Some(name) = &self.key_change {
            problems.keep(stage::add_own(&mut output, name, DataType::Tinyint, "/key_change"));
        }
        problems.into_result()?;
        if let Some(open) = stage::plan_if_open(request, false) {
            return Ok(open);
        }
        let plan =
            stage::storing(vec![stage::stored(keys.iter().map(|key| key.feed.column))], output);
        let schema = input.schema.clone();
        Ok(stage::run_by(plan, move |wanted, _| {
            let mut feeds = Feeds::default();
            let keys = keys.into_iter().map(|key| SortKey {
                column: feeds.place(key.feed) as u32,
                descending: key.descending,
                nulls_last: key.nulls_last,
            });
            let keys: Vec<_> = keys.collect();
            let columns = (0..schema.fields.len())
                .map(|column| wanted[column].then(|| feeds.place(Feed::of(&schema, column))))
                .collect();
            Sort {
                sorter: Sorter::new(0, &feeds.types(), &keys, false),
                key_change: self.key_change.is_some(),
                unique: self.unique,
                feeds,
                keys,
                columns,
            }
        }))
    }
}

struct Sort {
    sorter: Sorter,
    feeds: Feeds,
    keys: Vec<SortKey>,
    /// Where the sorter has each input column that is wanted.
    columns: Vec<Option<usize>>,
    key_change: bool,
    unique: bool,
}

impl Sort {
    /// Whether each row is the first of its key. The relay carries the key that a part ends with.
    fn key_starts(&self, rows: &Batch) -> Result<Vec<bool>> {
        let keys: Vec<_> = self.keys.iter().map(|key| rows.column(key.column)).collect();
        let mut starts = keys::starts(&keys, rows.rows() as usize);
        let Some(last) = rows.rows().checked_sub(1) else { return Ok(starts) };
        let mut ending = Encoder(Vec::new());
        keys.iter().for_each(|key| _ = ending.column(&key.take(&[last])));
        let before = relay::take()?;
        relay::pass(&ending.0);
        let mut before = Decoder(&before);
        starts[0] = !self.keys.iter().zip(&keys).all(|(key, column)| {
            let earlier = before.column(self.feeds.0[key.column as usize].ty);
            earlier.is_some_and(|earlier| earlier.compare(0, column, 0).is_eq())
        });
        Ok(starts)
    }
}

impl Stage for Sort {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        self.sorter.add(&self.feeds.apply(&rows)?);
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        Ok(self.sorter.cut().map(|number| stage::part(number, &[])))
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let rows = stores::fetch(stage::part_note(&part)?.0);
        let starts =
            if self.key_change || self.unique { self.key_starts(&rows)? } else { Vec::new() };
        let mut pieces: Vec<_> = self.columns.iter().copied().map(kept).collect();
        if self.key_change {
            let marks = Values::Int(starts.iter().map(|start| i64::from(*start)).collect());
            pieces.push(Piece::fresh(DataType::Tinyint, marks.into()));
        }
        let sorted = Batch::build(rows.rows(), &[&rows], &pieces);
        if self.unique { stage::emit_where(sorted, starts) } else { emit(0, sorted) }
    }
}
