//! The `lookup` stage.

use restage_sdk::context::{self, Level};
use restage_sdk::data::{BadValue, Field, quoted};
use restage_sdk::stores::{self, Comparison, Index, IndexOptions, Pairs};
use restage_sdk::{
    Batch, Input, InputPlan, Link, OutputPlan, Piece, Plan, Planned, Problem, Problems, Request,
    Result, Stage, StageType, reject_rows,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::feed::{Feed, Feeds, widened};
use crate::keys::{self, KeyPair};
use crate::pairing::free_name;
use crate::stage;

/// Adds to each row the columns of the first row of a reference that matches its keys.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The output whose rows are looked up.
    reference: Option<Link>,
    /// Each as `NAME`, `INPUT = REFERENCE`, or the same with `<`, `<=`, `>` or `>=`; and perhaps
    /// `caseless`.
    keys: Option<Vec<String>>,
    /// What becomes of a row with no match. By default it is a bad row, and fails the job.
    missing: Option<Missing>,
    /// More references, each looked up with the input's columns.
    #[serde(default)]
    references: Vec<ReferenceSetting>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReferenceSetting {
    /// The output whose rows are looked up.
    reference: Link,
    /// By default, the stage's own.
    keys: Option<Vec<String>>,
    /// By default, the stage's own.
    missing: Option<Missing>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Missing {
    Fail,
    Continue,
    Drop,
    Reject,
}

/// A reference, as it is planned.
struct Reference {
    input: u32,
    link: String,
    keys: Vec<KeyPair>,
    missing: Missing,
    /// The columns that it adds, each with its position in the output.
    columns: Vec<(usize, Feed)>,
}

impl StageType for Settings {
    const NAME: &'static str = "lookup";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let stream = stream(request)?;
        let mut references = self.references(request)?;
        if let Some(open) = stage::plan_if_open(request, true) {
            return Ok(open);
        }
        let mut output = OutputPlan::copy("", 0, &stream.schema);
        let read =
            references.iter().flat_map(|reference| &reference.keys).map(|key| key.left.column);
        let mut inputs =
            vec![InputPlan { rank: 1, ..InputPlan::reading(read) }; request.inputs.len()];
        for reference in &mut references {
            inputs[reference.input as usize] =
                stage::stored(reference.keys.iter().map(|key| key.right.column));
            reference.add_columns(&request.inputs[reference.input as usize], &mut output);
        }
        let plan =
            Plan::transform(inputs, vec![output]).parallel(true).rejecting_input(&stream.schema);
        let width = stream.schema.fields.len();
        Ok(stage::run_by(plan, move |wanted, opening| {
            let mut pieces: Vec<_> = (0..width).map(Piece::keep).collect();
            pieces.resize_with(wanted.len(), || Piece::Unused);
            let open = |(reference, source)| Source::open(reference, source, wanted, &mut pieces);
            let sources = references.into_iter().zip(1..).map(open).collect();
            Lookup { sources, pieces, tolerant: opening.tolerant }
        }))
    }
}

/// The input that is not a reference, which comes first.
fn stream(request: &Request) -> Result<&Input, Problem> {
    match request.inputs.iter().filter(|input| input.setting == "input").count() {
        1 => Ok(&request.inputs[0]),
        0 => Err(Problem::new("", "a lookup stage needs an input")
            .help("name the stage that feeds it: input = \"NAME\"")),
        _ => Err(Problem::new("/input", "a lookup stage takes one input")
            .help("name the other as its `reference`")),
    }
}

impl Settings {
    fn references(&self, request: &Request) -> Result<Vec<Reference>, Problems> {
        let own = self.reference.iter().map(|link| (link, None, None));
        let more = self.references.iter().enumerate().map(|(position, listed)| {
            let keys =
                listed.keys.as_ref().map(|keys| (keys, format!("/references/{position}/keys")));
            (&listed.reference, keys, listed.missing)
        });
        let (mut references, mut problems) = (Vec::<Reference>::new(), Problems::default());
        for (Link(link), keys, missing) in own.chain(more) {
            let is_free = |input: &u32| references.iter().all(|taken| taken.input != *input);
            let mut inputs = (1..request.inputs.len() as u32).filter(is_free);
            let input = inputs.find(|input| request.inputs[*input as usize].link == *link);
            let input =
                input.ok_or_else(|| Problem::new("", format!("`{link}` is not an input")))?;
            let (texts, setting) =
                keys.or(self.keys.as_ref().map(|keys| (keys, "/keys".into()))).ok_or_else(
                    || Problem::new("", format!("`keys` is missing, to match `{link}` by")),
                )?;
            keys::require(texts, &setting)?;
            let sides = [&request.inputs[0], &request.inputs[input as usize]];
            let keys = keys::pairs(texts, &setting, sides, true, &mut problems);
            references.push(Reference {
                input,
                link: link.clone(),
                keys: keys.into_iter().map(KeyPair::lenient).collect(),
                missing: missing.or(self.missing).unwrap_or(Missing::Reject),
                columns: Vec::new(),
            });
        }
        if references.is_empty() {
            problems.add(
                Problem::new("", "`reference` is missing")
                    .help("name the stage whose rows are looked up"),
            );
        }
        problems.into_result().map(|()| references)
    }
}

impl Reference {
    /// A key that is equal to the input's adds nothing, but the bounds of a range do.
    fn add_columns(&mut self, input: &Input, output: &mut OutputPlan) {
        for column in 0..input.schema.fields.len() {
            if !self
                .keys
                .iter()
                .any(|key| key.right.column == column && key.comparison == Comparison::Equal)
            {
                let feed = Feed::of(&input.schema, column);
                let name = free_name(&output.schema, &feed.field.name);
                output.schema.fields.push(Field {
                    name,
                    ..widened(&feed.field, feed.ty, self.missing == Missing::Continue)
                });
                output.passes.push(vec![feed.source(self.input)]);
                self.columns.push((output.passes.len() - 1, feed));
            }
        }
    }
}

/// A reference in a running stage.
struct Source {
    reference: Reference,
    index: Index,
    indexed: Feeds,
    sought: Feeds,
}

impl Source {
    /// Says in `pieces` which columns come from the source batch of this number.
    fn open(reference: Reference, source: u32, wanted: &[bool], pieces: &mut [Piece]) -> Source {
        let mut indexed = Feeds(reference.keys.iter().map(|key| key.right.clone()).collect());
        for ((position, feed), found) in
            reference.columns.iter().filter(|(position, _)| wanted[*position]).zip(0..)
        {
            indexed.0.push(feed.clone());
            pieces[*position] = Piece::Keep((source, found));
        }
        let options = IndexOptions {
            keys: reference.keys.iter().map(|key| key.comparison).collect(),
            pairing: stores::Pairing::First,
            nulls_match: false,
            keep_missing: true,
            keep_unpaired: false,
        };
        Source {
            index: Index::new(source, &indexed.types(), &options),
            sought: Feeds(reference.keys.iter().map(|key| key.left.clone()).collect()),
            indexed,
            reference,
        }
    }

    /// Says of each of these rows which keys the reference lacks.
    fn reasons(&self, rows: &Batch, missing: Vec<u32>) -> impl Iterator<Item = BadValue> {
        let rows = rows.select(&missing);
        let mut keys: Vec<_> = self.sought.0.iter().collect();
        keys.dedup_by_key(|key| key.column);
        let keys: Vec<_> =
            keys.into_iter().map(|key| (&key.field, rows.column(key.column as u32))).collect();
        missing.into_iter().enumerate().map(move |(position, row)| {
            let values = keys.iter().map(|(field, column)| {
                let text = column.get(field.ty, position).to_text();
                format!("{} {}", field.name, text.map_or("NULL".into(), |text| quoted(&text)))
            });
            let values = values.collect::<Vec<_>>().join(", ");
            BadValue { row, reason: format!("`{}` has no row for {values}", self.reference.link) }
        })
    }
}

struct Lookup {
    sources: Vec<Source>,
    pieces: Vec<Piece>,
    tolerant: bool,
}

impl Lookup {
    fn source(&self, input: u32) -> Option<&Source> {
        self.sources.iter().find(|source| source.reference.input == input)
    }

    /// The first reference that lacks a row, and does not let it continue, decides its fate.
    fn look_up(&self, rows: &Batch) -> Result<()> {
        let (mut kept, mut bad, mut found) =
            (vec![true; rows.rows() as usize], Vec::new(), Vec::new());
        for source in &self.sources {
            let matches = source.index.search(&source.sought.apply(rows)?);
            let Some(Pairs { found: columns, mut missing, .. }) = matches.next() else {
                return Ok(());
            };
            found.push(columns);
            let fate = source.reference.missing;
            missing.retain(|row| {
                fate != Missing::Continue && std::mem::take(&mut kept[*row as usize])
            });
            if fate != Missing::Drop && !missing.is_empty() {
                let mut reasons = source.reasons(rows, missing);
                if fate == Missing::Fail && self.tolerant {
                    return Err(reasons.next().map(|bad| bad.reason).unwrap_or_default());
                }
                bad.extend(reasons);
            }
        }
        reject_rows(rows, bad)?;
        let sources: Vec<_> = [rows].into_iter().chain(&found).collect();
        stage::emit_where(Batch::build(rows.rows(), &sources, &self.pieces), kept)
    }
}

impl Stage for Lookup {
    fn push(&mut self, input: u32, rows: Batch) -> Result<()> {
        let Some(source) = self.source(input) else { return self.look_up(&rows) };
        source.index.add(&source.indexed.apply(&rows)?);
        Ok(())
    }

    fn end(&mut self, input: u32) -> Result<()> {
        if let Some(source) = self.source(input) {
            source.index.seal();
            return Ok(());
        }
        for Source { index, reference, .. } in &self.sources {
            if let count @ 1.. = index.ambiguous() {
                let (rows, link) = (if count == 1 { "row" } else { "rows" }, &reference.link);
                let message =
                    format!("{count} {rows} matched several rows of `{link}`, and took the first");
                context::log(Level::Warning, &message);
            }
            // Finding no more parts lets the index go.
            index.cut();
        }
        Ok(())
    }
}
