//! Pairs the rows of one input, as they stream by, with those of another, which an index holds.

use restage_sdk::data::{DataType, Field, Schema};
use restage_sdk::stores::{Index, IndexOptions, Matches, Pairs};
use restage_sdk::{Batch, InputPlan, OutputPlan, Part, Piece, Plan, Result, Stage};

use crate::feed::{Feed, Feeds, nulls};
use crate::stage;

/// A column of the streamed input, of the held one, or of both.
#[derive(Clone)]
pub struct Sides {
    pub streamed: Option<Feed>,
    pub held: Option<Feed>,
}

/// A stage that pairs rows, as it is planned.
pub struct Design {
    /// The position of the streamed input. The held one is the other.
    pub streamed_input: u32,
    /// Each key's streamed and held side.
    pub keys: Vec<(Feed, Feed)>,
    /// Each has the streamed row's value, or the held row's where there is no such row or column.
    pub columns: Vec<(Field, Sides)>,
    pub options: IndexOptions,
}

/// Where the two batches of some pairs have a column.
#[derive(Clone, Copy)]
pub struct Places {
    pub sought: Option<u32>,
    pub found: Option<u32>,
}

/// What goes into the index and into a search, and what comes out.
pub struct Shape {
    design: Design,
    streamed: Feeds,
    /// Without the keys.
    held: Feeds,
    /// Nothing for a column that is not wanted.
    columns: Vec<Option<(DataType, Places)>>,
}

/// Makes a stage's rows from pairs.
pub trait Emit {
    fn emit(&self, shape: &Shape, pairs: Pairs) -> Result<()>;
}

/// A name for a column of the held input that the output does not have yet.
pub fn free_name(schema: &Schema, name: &str) -> String {
    let mut name = String::from(name);
    while schema.names().any(|taken| taken.eq_ignore_ascii_case(&name)) {
        name += "_right";
    }
    name
}

impl Design {
    /// `read` are the columns that are needed whether or not they are wanted, besides the keys.
    pub fn plan(&self, read: &[(Feed, Feed)]) -> Plan {
        let (streamed, held) = (self.streamed_input, 1 - self.streamed_input);
        let read = || self.keys.iter().chain(read);
        let mut inputs = vec![
            InputPlan {
                rank: 1,
                ..InputPlan::reading(read().map(|(streamed, _)| streamed.column))
            },
            stage::stored(read().map(|(_, held)| held.column)),
        ];
        inputs.rotate_left(streamed as usize);
        let passes = self.columns.iter().map(|(_, sides)| {
            let streamed = sides.streamed.iter().map(|feed| feed.source(streamed));
            streamed.chain(sides.held.iter().map(|feed| feed.source(held))).collect()
        });
        let schema = Schema::new(self.columns.iter().map(|(field, _)| field.clone()).collect());
        stage::storing(inputs, OutputPlan { name: String::new(), schema, passes: passes.collect() })
    }

    pub fn shape(self, wanted: &[bool]) -> Shape {
        let streamed = Feeds(self.keys.iter().map(|(streamed, _)| streamed.clone()).collect());
        let columns = self.columns.clone();
        let mut shape =
            Shape { design: self, streamed, held: Feeds::default(), columns: Vec::new() };
        for ((field, sides), wanted) in columns.into_iter().zip(wanted) {
            let column = wanted.then(|| (field.ty, shape.place(sides)));
            shape.columns.push(column);
        }
        shape
    }
}

impl Shape {
    pub fn place(&mut self, sides: Sides) -> Places {
        Places {
            sought: sides.streamed.map(|feed| self.streamed.place(feed) as u32),
            found: sides.held.map(|feed| self.held.place(feed) as u32),
        }
    }

    /// The design's columns, and then `more`.
    pub fn rows(&self, pairs: &Pairs, more: Option<Piece>) -> Batch {
        let (rows, sources): (_, Vec<_>) =
            (pairs.found.rows(), pairs.sought.iter().chain([&pairs.found]).collect());
        let pieces = self.columns.iter().map(|column| {
            let Some((ty, Places { sought, found })) = *column else { return Piece::Unused };
            match (sought.filter(|_| pairs.sought.is_some()), found) {
                (Some(column), _) => Piece::Keep((0, column)),
                (None, Some(column)) => Piece::Keep((sources.len() as u32 - 1, column)),
                (None, None) => Piece::fresh(ty, nulls(ty, rows)),
            }
        });
        Batch::build(rows, &sources, &pieces.chain(more).collect::<Vec<_>>())
    }

    pub fn open<E: Emit>(self, emitter: E) -> Pairing<E> {
        let keys = self.design.keys.iter().map(|(_, held)| held);
        let indexed = Feeds(keys.chain(&self.held.0).cloned().collect());
        let index = Index::new(0, &indexed.types(), &self.design.options);
        Pairing { shape: self, indexed, index, emitter }
    }
}

pub struct Pairing<E> {
    shape: Shape,
    indexed: Feeds,
    index: Index,
    emitter: E,
}

impl<E: Emit> Pairing<E> {
    fn emit_all(&self, matches: &Matches) -> Result<()> {
        std::iter::from_fn(|| matches.next())
            .try_for_each(|pairs| self.emitter.emit(&self.shape, pairs))
    }
}

impl<E: Emit + 'static> Stage for Pairing<E> {
    fn push(&mut self, input: u32, rows: Batch) -> Result<()> {
        if input == self.shape.design.streamed_input {
            return self.emit_all(&self.index.search(&self.shape.streamed.apply(&rows)?));
        }
        self.index.add(&self.indexed.apply(&rows)?);
        Ok(())
    }

    fn end(&mut self, input: u32) -> Result<()> {
        if input != self.shape.design.streamed_input {
            self.index.seal();
        }
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        Ok(self.index.cut().map(|number| stage::part(number, &[])))
    }

    fn read(&mut self, part: Part) -> Result<()> {
        self.emit_all(&Matches::fetch(stage::part_note(&part)?.0))
    }
}
