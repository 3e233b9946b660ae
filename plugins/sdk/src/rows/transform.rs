//! A stage that reads some columns of each row and writes others. The rest pass by untouched.

use std::borrow::Cow;

use super::assign;
use crate::data::{BadValue, Column, DataType, Field, Schema, Value, suggestion};
use crate::{
    Batch, InputPlan, OutputPlan, Piece, Plan, Planned, Problem, Request, Result, Stage,
    emit_except, reject_rows,
};

/// Says which columns a stage reads and writes, and then what it does with them.
pub struct Transform {
    input: Schema,
    reads: Vec<usize>,
    /// Each written column, after its position in the output.
    writes: Vec<(usize, Field)>,
    output: OutputPlan,
}

/// A column that is read.
#[derive(Clone, Copy)]
pub struct In(usize, DataType);

/// A column that is written.
#[derive(Clone, Copy)]
pub struct Out(usize);

impl Transform {
    pub fn new(request: &Request) -> Result<Transform, Problem> {
        let input = request.only_input()?.schema.clone();
        let output = OutputPlan::copy("", 0, &input);
        Ok(Transform { input, reads: Vec::new(), writes: Vec::new(), output })
    }

    /// An input column. If there is none of this name, the mistake is shown at `setting`.
    pub fn read(&mut self, setting: &str, name: &str) -> Result<In, Problem> {
        match self.input.find(name) {
            Some(position) => {
                self.reads.push(position);
                Ok(In(self.reads.len() - 1, self.input.fields[position].ty))
            }
            // Only `check` meets open schemas, and it runs no rows.
            None if self.input.open => Ok(In(0, DataType::TEXT)),
            None => Err(Problem::new(setting, format!("the input has no column `{name}`"))
                .help(suggestion(name, self.input.names()))),
        }
    }

    /// An output column, in place of the input's of that name or else after the others.
    pub fn write(&mut self, name: &str, ty: DataType) -> Out {
        let OutputPlan { schema, passes, .. } = &mut self.output;
        let position = schema.find(name).unwrap_or_else(|| {
            schema.fields.push(Field::new(name, ty));
            passes.push(Vec::new());
            passes.len() - 1
        });
        let field = Field::new(&schema.fields[position].name, ty);
        schema.fields[position] = field.clone();
        passes[position].clear();
        if schema.key.contains(&(position as u32)) {
            schema.key.clear();
        }
        self.writes.push((position, field));
        Out(self.writes.len() - 1)
    }

    /// Runs on every worker. An error makes its row a bad row.
    pub fn each_row(self, work: impl Fn(&mut Row) -> Result<()> + 'static) -> Planned {
        let work = self.by_row(work);
        self.planned(true, work)
    }

    /// For work that remembers earlier rows: one instance sees them all, in order.
    pub fn each_row_in_order(self, work: impl FnMut(&mut Row) -> Result<()> + 'static) -> Planned {
        let work = self.by_row(work);
        self.planned(false, work)
    }

    /// Runs on every worker, from the columns read to the columns written, each in the order in
    /// which they were named. An error fails the job.
    pub fn each_batch(self, work: impl Fn(&[Column]) -> Result<Vec<Column>> + 'static) -> Planned {
        let count = self.writes.len();
        self.planned(
            true,
            Box::new(move |read, _| match work(read)? {
                written if written.len() == count => Ok(Done { written, ..Done::default() }),
                written => Err(format!("its plugin gives {} columns of {count}", written.len())),
            }),
        )
    }

    fn by_row(&self, mut work: impl FnMut(&mut Row) -> Result<()> + 'static) -> Work {
        let fields: Vec<_> = self.writes.iter().map(|(_, field)| field.clone()).collect();
        Box::new(move |read, rows| {
            let written = fields.iter().map(|field| Column::with_capacity(field.ty, rows));
            let done = Done { written: written.collect(), ..Done::default() };
            let mut row = Row { read, fields: &fields, position: 0, done };
            for position in 0..rows {
                row.position = position;
                if let Err(reason) = work(&mut row) {
                    row.skip();
                    row.done.bad.push(BadValue { row: position as u32, reason });
                }
                let unset = row.done.written.iter_mut().filter(|column| column.len() == position);
                unset.for_each(|column| column.push(&Value::Null));
            }
            Ok(row.done)
        })
    }

    fn planned(self, parallel: bool, work: Work) -> Planned {
        let reading = InputPlan::reading(self.reads.iter().copied());
        let plan = Plan::transform(vec![reading], vec![self.output.clone()]);
        plan.rejecting_input(&self.input).parallel(parallel).run_by(Running { shape: self, work })
    }
}

/// One row: what was read, and what is being written. A column that is not set is NULL.
pub struct Row<'a> {
    read: &'a [Column],
    fields: &'a [Field],
    position: usize,
    done: Done,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn get(&self, In(column, ty): In) -> Value<'a> {
        self.read[column].get(ty, self.position)
    }

    /// A value of any type, as a file would hold it. `None` is NULL.
    #[inline]
    pub fn text(&self, column: In) -> Option<Cow<'a, str>> {
        match self.get(column) {
            Value::Text(text) => Some(text),
            other => other.to_text().map(Cow::Owned),
        }
    }

    /// Converts the value to the column's type, or says why it does not fit.
    #[inline]
    pub fn set<'v>(&mut self, Out(column): Out, value: impl Into<Value<'v>>) -> Result<()> {
        let (field, column) = (&self.fields[column], &mut self.done.written[column]);
        if column.len() > self.position {
            return Err(format!("its plugin sets `{}` twice", field.name));
        }
        column.push(&assign(field, value.into())?);
        Ok(())
    }

    /// Leaves this row out of the output.
    pub fn skip(&mut self) {
        let position = self.position as u32;
        if self.done.left_out.last() != Some(&position) {
            self.done.left_out.push(position);
        }
    }
}

/// What became of a batch.
#[derive(Default)]
pub(crate) struct Done {
    pub written: Vec<Column>,
    /// Rows that were skipped or bad, in order.
    pub left_out: Vec<u32>,
    pub bad: Vec<BadValue>,
}

type Work = Box<dyn FnMut(&[Column], usize) -> Result<Done>>;

pub(crate) struct Running {
    shape: Transform,
    work: Work,
}

impl Running {
    pub fn apply(&mut self, rows: usize, column: impl Fn(usize) -> Column) -> Result<Done> {
        let read: Vec<_> = self.shape.reads.iter().copied().map(column).collect();
        (self.work)(&read, rows)
    }

    /// Each output column: one that was written, or else the input's at the same position.
    pub fn pieces(&self, written: Vec<Column>) -> Vec<Piece> {
        let mut pieces: Vec<_> = (0..self.shape.output.passes.len()).map(Piece::keep).collect();
        for ((position, field), column) in self.shape.writes.iter().zip(written) {
            pieces[*position] = Piece::fresh(field.ty, column);
        }
        pieces
    }
}

impl Stage for Running {
    fn push(&mut self, _: u32, batch: Batch) -> Result<()> {
        let rows = batch.rows();
        let done = self.apply(rows as usize, |column| batch.column(column as u32))?;
        reject_rows(&batch, done.bad)?;
        let whole = Batch::build(rows, &[&batch], &self.pieces(done.written));
        emit_except(0, whole, &done.left_out)
    }
}
