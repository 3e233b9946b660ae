//! The `remove_duplicates` stage.
//!
//! The rows wait in a pile while only their keys and numbers are grouped. That gives a bit for each
//! row, which says whether it is kept.

use restage_sdk::data::{DataType, Values};
use restage_sdk::stores::{self, Groups, Pile, Reducer, Reduction};
use restage_sdk::{
    Batch, OutputPlan, Part, Piece, Planned, Problems, Request, Result, Stage, StageType,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::feed::{Feeds, kept};
use crate::{keys, stage};

/// Keeps one row of each key. The rows stay in their order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The columns that make rows duplicates, each as `NAME [caseless]`.
    keys: Vec<String>,
    /// Which row of each key is kept.
    #[serde(default)]
    keep: Keep,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Keep {
    #[default]
    First,
    Last,
}

impl StageType for Settings {
    const NAME: &'static str = "remove_duplicates";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let (input, mut problems) = (request.only_input()?, Problems::default());
        keys::require(&self.keys, "/keys")?;
        let keys = Feeds(keys::grouping(&self.keys, input, &mut problems));
        problems.into_result()?;
        if let Some(open) = stage::plan_if_open(request, false) {
            return Ok(open);
        }
        let inputs = vec![stage::stored(keys.0.iter().map(|key| key.column))];
        let plan = stage::storing(inputs, OutputPlan::copy("", 0, &input.schema));
        let reduction = match self.keep {
            Keep::First => Reduction::Least,
            Keep::Last => Reduction::Greatest,
        };
        Ok(stage::run_by(plan, move |wanted, _| {
            let (types, count) =
                ([keys.types(), vec![DataType::Bigint]].concat(), keys.0.len() as u32);
            RemoveDuplicates {
                pile: Pile::new(0),
                groups: Groups::new(1, &types, count, &[Reducer { reduction, column: count }]),
                columns: (0..wanted.len())
                    .map(|column| kept(wanted[column].then_some(column)))
                    .collect(),
                keys,
                marks: Vec::new(),
                rows_cut: 0,
            }
        }))
    }
}

struct RemoveDuplicates {
    pile: Pile,
    groups: Groups,
    keys: Feeds,
    columns: Vec<Piece>,
    /// On the lead, a bit for each row.
    marks: Vec<u8>,
    rows_cut: u64,
}

impl Stage for RemoveDuplicates {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        let count = rows.rows();
        let first = self.pile.add(&Batch::build(count, &[&rows], &self.columns)) as i64;
        let numbers = Values::Int((first..first + i64::from(count)).collect());
        let mut pieces = self.keys.pieces(&rows)?;
        pieces.push(Piece::fresh(DataType::Bigint, numbers.into()));
        self.groups.add(&Batch::build(count, &[&rows], &pieces), &[0]);
        Ok(())
    }

    fn end(&mut self, _: u32) -> Result<()> {
        while let Some(part) = self.groups.cut() {
            let Values::Int(rows) = stores::fetch(part).column(self.keys.0.len() as u32).values
            else {
                return Err("its rows lost their numbers".into());
            };
            let bytes = rows.iter().max().map_or(0, |last| (last / 8 + 1) as usize);
            self.marks.resize(self.marks.len().max(bytes), 0);
            rows.iter().for_each(|row| self.marks[(row / 8) as usize] |= 1 << (row % 8));
        }
        Ok(())
    }

    /// The note has the place of the part's first bit in its byte, and then the part's bytes.
    fn split(&mut self) -> Result<Option<Part>> {
        Ok(self.pile.cut().map(|(number, rows)| {
            let (first, skipped) = ((self.rows_cut / 8) as usize, (self.rows_cut % 8) as u8);
            self.rows_cut += u64::from(rows);
            let end = self.marks.len().min(self.rows_cut.div_ceil(8) as usize);
            stage::part(
                number,
                &[&[skipped], self.marks.get(first..end).unwrap_or_default()].concat(),
            )
        }))
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let (number, note) = stage::part_note(&part)?;
        let (skipped, marks) = note.split_first().ok_or("a part has no marks")?;
        let bits = (usize::from(*skipped)..8 * marks.len())
            .map(|bit| marks[bit / 8] >> (bit % 8) & 1 == 1);
        stage::emit_where(stores::fetch(number), bits)
    }
}
