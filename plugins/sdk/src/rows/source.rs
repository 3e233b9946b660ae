//! A source that one instance reads from start to end.

use crate::data::{Column, DataType, Field, Schema, Value};
use crate::{Batch, Page, Part, Piece, Plan, Planned, Problem, Request, Result, Stage};
use crate::{emit, reject};

/// A source whose function fills one page a call, and says whether there are more.
pub fn paged_source(
    request: &Request,
    fields: Vec<Field>,
    fill: impl FnMut(&mut Page) -> Result<bool> + 'static,
) -> Result<Planned, Problem> {
    if !request.inputs.is_empty() {
        let message = format!("a {} stage takes no input", request.type_name);
        return Err(Problem::new("/input", message));
    }
    let rejects = Schema::new(vec![Field::new("reject_record", DataType::TEXT)]);
    let plan = Plan::source(Schema::new(fields.clone())).rejecting(rejects);
    Ok(plan.run_by(Pages { fields, fill: Some(Box::new(fill)) }))
}

type Fill = Box<dyn FnMut(&mut Page) -> Result<bool>>;

pub(crate) struct Pages {
    fields: Vec<Field>,
    /// None after the last page.
    fill: Option<Fill>,
}

impl Pages {
    pub fn next(&mut self) -> Result<Option<Page>> {
        let Some(fill) = &mut self.fill else { return Ok(None) };
        let mut page = Page::new(&self.fields);
        if !fill(&mut page)? {
            self.fill = None;
        }
        Ok(Some(page))
    }
}

impl Stage for Pages {
    fn split(&mut self) -> Result<Option<Part>> {
        let Some(mut page) = self.next()? else { return Ok(None) };
        let (records, reasons): (Vec<_>, Vec<_>) = page.bad.drain(..).unzip();
        let records = Column::of(DataType::TEXT, records.into_iter().map(Value::from));
        let records = [Piece::fresh(DataType::TEXT, records)];
        reject(Batch::build(reasons.len() as u32, &[], &records), &reasons)?;
        emit(0, page.into_batch(None))?;
        Ok(Some(Part::empty()))
    }
}
