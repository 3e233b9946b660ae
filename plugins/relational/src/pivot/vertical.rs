//! Makes a column of each row of a group.

use restage_sdk::data::{DataType, Field, Values};
use restage_sdk::stores::{self, SortKey, Sorter};
use restage_sdk::{Batch, Part, Piece, Planned, Problem, Problems, Request, Result, Stage, emit};

use super::{Series, Settings};
use crate::feed::{Feed, Feeds, nulls};
use crate::{keys, stage};

pub fn plan(
    settings: &Settings,
    series: &[Series],
    request: &Request,
) -> Result<Planned, Problems> {
    let (input, mut problems) = (request.only_input()?, Problems::default());
    if settings.name_column.is_some() {
        problems.add(Problem::new("/name_column", "only a horizontal pivot names its columns"));
    }
    let length = series[0].wide.len();
    let mut feeds = Vec::new();
    for series in series {
        if series.wide.len() != length {
            let message =
                format!("this lists {} columns, and the first lists {length}", series.wide.len());
            problems.add(Problem::new(&series.setting, message));
        }
        feeds.extend(series.feeds(std::slice::from_ref(&series.tall), input, &mut problems));
    }
    let pivoted: Vec<_> = feeds.iter().map(|feed| feed.column).collect();
    let keys = settings.keys(input, &pivoted, &mut problems);
    let mut output = settings.output(&keys, &mut problems);
    for (series, feed) in series.iter().zip(&feeds) {
        for name in &series.wide {
            problems.keep(stage::add(
                &mut output,
                Field::new(name, feed.ty),
                vec![feed.source(0)],
                &series.setting,
            ));
        }
    }
    problems.into_result()?;
    if let Some(open) = stage::plan_if_open(request, false) {
        return Ok(open);
    }
    let plan = stage::storing(vec![stage::stored(keys.iter().map(|key| key.column))], output);
    let has_index = settings.index.is_some();
    Ok(stage::run_by(plan, move |wanted, _| Vertical::open(keys, feeds, length, has_index, wanted)))
}

struct Vertical {
    sorter: Sorter,
    /// The keys come first.
    feeds: Feeds,
    /// Where the sorter has each key as it was written.
    keys: Vec<usize>,
    /// Where it has each column to spread, if any of that is wanted.
    values: Vec<Option<usize>>,
    length: usize,
    has_index: bool,
}

impl Vertical {
    fn open(
        keys: Vec<Feed>,
        values: Vec<Feed>,
        length: usize,
        has_index: bool,
        wanted: &[bool],
    ) -> Vertical {
        let mut feeds = Feeds(keys.clone());
        let order: Vec<_> = (0..keys.len() as u32)
            .map(|column| SortKey { column, descending: false, nulls_last: false })
            .collect();
        let keys = keys.iter().map(|key| feeds.place(key.plain(key.field.ty))).collect();
        let wanted = wanted[wanted.len() - length * values.len()..].chunks(length);
        let values = values
            .into_iter()
            .zip(wanted)
            .map(|(feed, wanted)| wanted.contains(&true).then(|| feeds.place(feed)))
            .collect();
        Vertical {
            sorter: Sorter::new(0, &feeds.types(), &order, true),
            feeds,
            keys,
            values,
            length,
            has_index,
        }
    }

    /// The first sorted row of each row that comes out, and its number within its group.
    fn layout(&self, sorted: &Batch) -> (Vec<u32>, Vec<i64>) {
        let (mut firsts, mut numbers, mut place) = (Vec::new(), Vec::new(), 0);
        let starts = keys::starts(&sorted.columns(self.keys.len()), sorted.rows() as usize);
        for (row, is_start) in (0..).zip(starts) {
            place = if is_start { 0 } else { place + 1 };
            if place % self.length == 0 {
                firsts.push(row);
                numbers.push((place / self.length) as i64);
            }
        }
        (firsts, numbers)
    }
}

impl Stage for Vertical {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        self.sorter.add(&self.feeds.apply(&rows)?);
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        Ok(self.sorter.cut().map(|number| stage::part(number, &[])))
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let sorted = stores::fetch(stage::part_note(&part)?.0);
        let ((firsts, numbers), null) = (self.layout(&sorted), sorted.rows());
        let mut pieces: Vec<_> = self.keys.iter().copied().map(Piece::keep).collect();
        if self.has_index {
            pieces.push(Piece::fresh(DataType::Integer, Values::Int(numbers).into()));
        }
        for column in &self.values {
            let Some(column) = *column else {
                pieces.extend((0..self.length).map(|_| Piece::Unused));
                continue;
            };
            let (ty, mut values) = (self.feeds.0[column].ty, sorted.column(column as u32));
            values.append(&nulls(ty, 1));
            for place in 0..self.length as u32 {
                let ends = firsts.iter().skip(1).chain([&null]);
                let rows = firsts
                    .iter()
                    .zip(ends)
                    .map(|(first, end)| if first + place < *end { first + place } else { null });
                pieces.push(Piece::fresh(ty, values.take(&rows.collect::<Vec<_>>())));
            }
        }
        emit(0, Batch::build(firsts.len() as u32, &[&sorted.select(&firsts)], &pieces))
    }
}
