//! The `aggregator` stage.

mod measure;
mod results;

use restage_sdk::data::Schema;
use restage_sdk::stores::{self, Groups, Reducer, Reduction};
use restage_sdk::{
    Batch, ColumnSetting, Declaration, OutputPlan, Part, Piece, Planned, Problem, Problems,
    Request, Result, Stage, StageType, reject_rows,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::feed::{Feed, Feeds};
use crate::{keys, stage};
use measure::{Function, Measure};

/// Gives one row for each distinct key, in the order of the keys.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The columns to group by, each as `NAME [caseless]`. With none, all rows are one group.
    #[serde(default)]
    keys: Vec<String>,
    /// What to work out for each group, each as `NAME [TYPE] = FUNCTION(COLUMN)`.
    #[serde(default)]
    columns: Vec<ColumnSetting>,
}

impl StageType for Settings {
    const NAME: &'static str = "aggregator";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let (input, mut problems) = (request.only_input()?, Problems::default());
        if self.keys.is_empty() && self.columns.is_empty() {
            let problem = Problem::new("", "an aggregator needs `keys`, `columns` or both");
            problems.add(problem.help("write columns = [\"n = count(*)\"]"));
        }
        let keys = keys::grouping(&self.keys, input, &mut problems);
        let mut output = OutputPlan::new("", Schema::default());
        for key in &keys {
            problems.keep(stage::add(&mut output, key.field.clone(), Vec::new(), "/keys"));
        }
        let (rejects, mut measures) = (output.schema.clone(), Vec::new());
        for declared in Declaration::list(&self.columns, "/columns", &mut problems) {
            let Some(measure) = Measure::read(&declared, input, &mut problems) else { continue };
            let sources = measure.argument.iter().map(|feed| feed.source(0)).collect();
            problems.keep(stage::add(
                &mut output,
                measure.field.clone(),
                sources,
                &declared.name.setting,
            ));
            measures.push(measure);
        }
        problems.into_result()?;
        if let Some(open) = stage::plan_if_open(request, true) {
            return Ok(open);
        }
        let plan = stage::storing(vec![stage::stored(keys.iter().map(|key| key.column))], output);
        Ok(stage::run_by(plan.rejecting(rejects), move |wanted, _| {
            Aggregator::open(keys, measures, wanted)
        }))
    }
}

/// What the store is asked for.
struct Order {
    keys: usize,
    feeds: Feeds,
    reducers: Vec<Reducer>,
    /// The reducers that the input's rows feed.
    fed: Vec<u32>,
    distinct: Vec<Distinct>,
}

/// A count of distinct values: they are grouped with the keys, and those groups are then counted.
struct Distinct {
    groups: Groups,
    feeds: Feeds,
    reducer: u32,
}

impl Order {
    /// Asks for a reduction, and returns the column that has it in the result.
    fn reduce(&mut self, reduction: Reduction, argument: Option<&Feed>) -> u32 {
        let column = argument.map_or(0, |feed| self.feeds.place(feed.clone()) as u32);
        let is_same = |position: &&u32| {
            let known = self.reducers[**position as usize];
            (known.reduction, known.column) == (reduction, column)
        };
        let position = self.fed.iter().find(is_same).copied().unwrap_or_else(|| {
            self.fed.push(self.reducers.len() as u32);
            self.reducers.push(Reducer { reduction, column });
            self.reducers.len() as u32 - 1
        });
        self.keys as u32 + position
    }

    fn count_distinct(&mut self, argument: &Feed) -> u32 {
        let reducer = self.reducers.len() as u32;
        let column = self.feeds.place(argument.clone()) as u32;
        self.reducers.push(Reducer { reduction: Reduction::Count, column });
        let feeds = Feeds([&self.feeds.0[..self.keys], std::slice::from_ref(argument)].concat());
        let groups = Groups::new(1 + reducer, &feeds.types(), feeds.0.len() as u32, &[]);
        self.distinct.push(Distinct { groups, feeds, reducer });
        self.keys as u32 + reducer
    }
}

struct Aggregator {
    groups: Groups,
    order: Order,
    /// The columns of the store's result that show the keys.
    keys: Vec<u32>,
    /// Each measure that is wanted, with the columns that it is worked out from.
    measures: Vec<Option<(Measure, Vec<u32>)>>,
}

impl Aggregator {
    fn open(keys: Vec<Feed>, measures: Vec<Measure>, wanted: &[bool]) -> Aggregator {
        let mut order = Order {
            keys: keys.len(),
            feeds: Feeds(keys.clone()),
            reducers: Vec::new(),
            fed: Vec::new(),
            distinct: Vec::new(),
        };
        let shown = |(position, key): (u32, &Feed)| match key.caseless {
            true => order.reduce(Reduction::First, Some(&key.plain(key.field.ty))),
            false => position,
        };
        let keys: Vec<_> = (0..).zip(&keys).map(shown).collect();
        let measures = measures.into_iter().zip(&wanted[keys.len()..]).map(|(measure, wanted)| {
            let columns = match (measure.function, wanted.then_some(measure.argument.as_ref())?) {
                (Function::CountDistinct, Some(argument)) => vec![order.count_distinct(argument)],
                (function, argument) => function
                    .reductions()
                    .iter()
                    .map(|reduction| order.reduce(*reduction, argument))
                    .collect(),
            };
            Some((measure, columns))
        });
        let measures = measures.collect();
        let groups = Groups::new(0, &order.feeds.types(), order.keys as u32, &order.reducers);
        Aggregator { groups, order, keys, measures }
    }
}

impl Stage for Aggregator {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        self.groups.add(&self.order.feeds.apply(&rows)?, &self.order.fed);
        for distinct in &self.order.distinct {
            distinct.groups.add(&distinct.feeds.apply(&rows)?, &[]);
        }
        Ok(())
    }

    fn end(&mut self, _: u32) -> Result<()> {
        let Order { keys, reducers, distinct, .. } = &self.order;
        for Distinct { groups, reducer, .. } in distinct {
            let mut pieces: Vec<_> = (0..*keys).map(Piece::keep).collect();
            let column = reducers[*reducer as usize].column as usize;
            if column >= *keys {
                pieces.resize_with(column, || Piece::Unused);
                pieces.push(Piece::keep(*keys));
            }
            while let Some(values) = groups.cut().map(stores::fetch) {
                self.groups.add(&Batch::build(values.rows(), &[&values], &pieces), &[*reducer]);
            }
        }
        if *keys == 0 {
            // The one group is there even if no row is.
            self.groups.add(&Batch::build(1, &[], &[]), &[]);
        }
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        Ok(self.groups.cut().map(|number| stage::part(number, &[])))
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let totals = stores::fetch(stage::part_note(&part)?.0);
        let build = |pieces: &[Piece]| Batch::build(totals.rows(), &[&totals], pieces);
        let mut pieces: Vec<_> = self.keys.iter().map(|column| Piece::Keep((0, *column))).collect();
        let (keys, mut bad) = (build(&pieces), Vec::new());
        pieces.extend(self.measures.iter().map(|measure| match measure {
            Some((measure, columns)) => results::work_out(measure, &totals, columns, &mut bad),
            None => Piece::Unused,
        }));
        let mut kept = vec![true; totals.rows() as usize];
        reject_rows(&keys, bad)?.into_iter().for_each(|row| kept[row as usize] = false);
        stage::emit_where(build(&pieces), kept)
    }
}
