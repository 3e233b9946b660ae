//! Makes a row of each listed column.

use restage_sdk::data::{Column, DataType, Field, Value, Values};
use restage_sdk::{Batch, InputPlan, Piece, Plan, Planned, Problems, Request, Result, Stage, emit};

use super::{Series, Settings};
use crate::feed::{Feed, nulls};
use crate::stage;

/// The most rows in one batch that comes out.
const MOST_ROWS: u32 = 1 << 16;

pub fn plan(
    settings: &Settings,
    series: &[Series],
    request: &Request,
) -> Result<Planned, Problems> {
    let (input, mut problems) = (request.only_input()?, Problems::default());
    let lists: Vec<_> =
        series.iter().map(|series| series.feeds(&series.wide, input, &mut problems)).collect();
    let pivoted: Vec<_> = lists.iter().flatten().map(|feed| feed.column).collect();
    let keys = settings.keys(input, &pivoted, &mut problems);
    let mut output = settings.output(&keys, &mut problems);
    if let Some(name) = &settings.name_column {
        problems.keep(stage::add(
            &mut output,
            Field::new(name, DataType::TEXT),
            Vec::new(),
            "/name_column",
        ));
    }
    for (series, feeds) in series.iter().zip(&lists) {
        let field = Field::new(&series.tall, feeds.first().map_or(DataType::TEXT, |feed| feed.ty));
        let sources = feeds.iter().map(|feed| feed.source(0)).collect();
        problems.keep(stage::add(&mut output, field, sources, &series.setting));
    }
    problems.into_result()?;
    if let Some(open) = stage::plan_if_open(request, false) {
        return Ok(open);
    }
    let length = lists.iter().map(Vec::len).max().unwrap_or(1);
    let index = settings
        .index
        .as_ref()
        .map(|_| (DataType::Integer, Values::Int((0..length as i64).collect()).into()));
    let name = settings.name_column.as_ref().map(|_| {
        let names = (0..length).map(|at| {
            lists[0]
                .get(at)
                .map_or(Value::Null, |feed| Value::Text(feed.field.name.as_str().into()))
        });
        (DataType::TEXT, Column::of(DataType::TEXT, names))
    });
    let plan = Plan::transform(vec![InputPlan::reading([])], vec![output]).parallel(true);
    Ok(stage::run_by(plan, move |wanted, _| {
        let wanted = &wanted[wanted.len() - lists.len()..];
        Horizontal {
            keys: keys.iter().map(|key| key.column).collect(),
            markers: index.into_iter().chain(name).collect(),
            lists: lists
                .into_iter()
                .zip(wanted)
                .map(|(feeds, wanted)| wanted.then_some(feeds))
                .collect(),
            length: length as u32,
        }
    }))
}

struct Horizontal {
    keys: Vec<usize>,
    /// The index and name of each row that one row makes.
    markers: Vec<(DataType, Column)>,
    /// Nothing for a column that is not wanted.
    lists: Vec<Option<Vec<Feed>>>,
    length: u32,
}

impl Horizontal {
    fn pivot(&self, rows: &Batch) -> Result<()> {
        let count = rows.rows();
        let each = |position: fn(u32, u32, u32) -> u32| -> Vec<u32> {
            (0..count)
                .flat_map(|row| (0..self.length).map(move |place| position(row, place, count)))
                .collect()
        };
        let repeated = rows.select(&each(|row, _, _| row));
        let mut pieces: Vec<_> = self.keys.iter().copied().map(Piece::keep).collect();
        pieces.extend(
            self.markers
                .iter()
                .map(|(ty, marks)| Piece::fresh(*ty, marks.take(&each(|_, place, _| place)))),
        );
        let interleaved = each(|row, place, count| place * count + row);
        for feeds in &self.lists {
            let Some(feeds @ [Feed { ty, .. }, ..]) = feeds.as_deref() else {
                pieces.push(Piece::Unused);
                continue;
            };
            let mut values = Column::with_capacity(*ty, interleaved.len());
            for place in 0..self.length as usize {
                values.append(
                    &feeds
                        .get(place)
                        .map_or_else(|| Ok(nulls(*ty, count)), |feed| feed.values(rows))?,
                );
            }
            pieces.push(Piece::fresh(*ty, values.take(&interleaved)));
        }
        emit(0, Batch::build(repeated.rows(), &[&repeated], &pieces))
    }
}

impl Stage for Horizontal {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        let at_a_time = (MOST_ROWS / self.length).max(1);
        if rows.rows() <= at_a_time {
            return self.pivot(&rows);
        }
        let positions: Vec<u32> = (0..rows.rows()).collect();
        positions.chunks(at_a_time as usize).try_for_each(|some| self.pivot(&rows.select(some)))
    }
}
