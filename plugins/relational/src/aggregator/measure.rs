//! One of an aggregator's `columns`: its function, argument and type.

use restage_sdk::data::{DataType, Decimal, Field, suggestion};
use restage_sdk::stores::Reduction;
use restage_sdk::{Declaration, Input, Problem, Problems, Source};

use crate::feed::Feed;
use crate::keys::unquoted;
use crate::stage::find;

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Rows,
    Count,
    CountDistinct,
    Sum,
    Mean,
    Min,
    Max,
    Range,
    Variance { of_sample: bool },
    Deviation { of_sample: bool },
    First,
    Last,
}

const FUNCTIONS: [(&str, Function); 15] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("avg", Function::Mean),
    ("mean", Function::Mean),
    ("min", Function::Min),
    ("max", Function::Max),
    ("range", Function::Range),
    ("variance", Function::Variance { of_sample: true }),
    ("var_samp", Function::Variance { of_sample: true }),
    ("var_pop", Function::Variance { of_sample: false }),
    ("stddev", Function::Deviation { of_sample: true }),
    ("stddev_samp", Function::Deviation { of_sample: true }),
    ("stddev_pop", Function::Deviation { of_sample: false }),
    ("first", Function::First),
    ("last", Function::Last),
];

impl Function {
    /// What it is worked out from.
    pub fn reductions(self) -> &'static [Reduction] {
        match self {
            Function::Rows => &[Reduction::Size],
            Function::Count | Function::CountDistinct => &[Reduction::Count],
            Function::Sum | Function::Mean => &[Reduction::Sum, Reduction::Count],
            Function::Min => &[Reduction::Least],
            Function::Max => &[Reduction::Greatest],
            Function::Range => &[Reduction::Greatest, Reduction::Least],
            Function::Variance { .. } | Function::Deviation { .. } => {
                &[Reduction::Spread, Reduction::Count]
            }
            Function::First => &[Reduction::First],
            Function::Last => &[Reduction::Last],
        }
    }

    pub fn counts(self) -> bool {
        matches!(self, Function::Rows | Function::Count | Function::CountDistinct)
    }

    /// The type of its result for an argument of this type, unless it takes no such argument.
    fn result_type(self, argument: DataType) -> Option<DataType> {
        Some(match (self, argument) {
            _ if self.counts() => DataType::Bigint,
            (Function::Min | Function::Max | Function::First | Function::Last, _) => argument,
            _ if !argument.is_number() => return None,
            (Function::Sum | Function::Range, _) if argument.is_integer() => DataType::Bigint,
            (Function::Sum, DataType::Decimal(d)) => {
                DataType::decimal(Decimal::MAX_PRECISION, d.scale)
            }
            (Function::Range, DataType::Decimal(d)) => {
                DataType::decimal((d.precision + 1).min(Decimal::MAX_PRECISION), d.scale)
            }
            _ => DataType::Double,
        })
    }
}

pub struct Measure {
    pub field: Field,
    pub function: Function,
    /// Nothing for `count(*)`.
    pub argument: Option<Feed>,
}

impl Measure {
    pub fn read(declared: &Declaration, input: &Input, problems: &mut Problems) -> Option<Measure> {
        let missing = || {
            let problem = declared.name.whole_problem("this column needs a function");
            problem
                .help("write it as \"total = sum(net)\"; the keys come first without being listed")
        };
        let call = problems.keep(declared.expr.as_ref().ok_or_else(missing))?;
        let (function, name) = problems.keep(parse_call(call))?;
        let argument = match name {
            Some(name) => Some(argument(input, name, call, problems)?),
            None => None,
        };
        let natural = problems.keep(match &argument {
            None => Ok(DataType::Bigint),
            Some(Feed { field, .. }) => function.result_type(field.ty).ok_or_else(|| {
                call.whole_problem(format!(
                    "`{}` is {}, and this function takes numbers",
                    field.name, field.ty
                ))
                .help("give it a type in its source's `columns`, or in a transformer")
            }),
        })?;
        let ty = declared.ty.unwrap_or(natural);
        if !natural.converts_to(ty) {
            problems
                .add(call.whole_problem(format!("this gives {natural}, which cannot become {ty}")));
        }
        let nullable = !declared.not_null && !function.counts();
        Some(Measure {
            field: Field { nullable, ..Field::new(&declared.name.text, ty) },
            function,
            argument,
        })
    }

    pub fn argument_type(&self) -> DataType {
        self.argument.as_ref().map_or(DataType::Bigint, |feed| feed.ty)
    }
}

fn argument(input: &Input, name: &str, call: &Source, problems: &mut Problems) -> Option<Feed> {
    let column = unquoted(name);
    let is_expression = column == name && name.contains(['(', '+', '*', '/', ':', ',']);
    if is_expression && input.schema.find(column).is_none() {
        let problem = call.whole_problem("a function here takes one column, not an expression");
        problems.add(problem.help("derive the column in a transformer before this stage"));
        return None;
    }
    find(input, column, &call.setting, problems).map(|column| Feed::of(&input.schema, column))
}

/// The function, and the name of its column.
fn parse_call(call: &Source) -> Result<(Function, Option<&str>), Problem> {
    let parts = call.text.trim_end().strip_suffix(')').and_then(|text| text.split_once('('));
    let (name, inside) = parts.ok_or_else(|| {
        call.whole_problem("this is not a function of a column, such as sum(net)")
    })?;
    let known = FUNCTIONS.iter().find(|(known, _)| name.trim().eq_ignore_ascii_case(known));
    let (_, function) = known.ok_or_else(|| {
        call.problem(0..name.len(), format!("there is no function `{}`", name.trim()))
            .help(suggestion(name.trim(), FUNCTIONS.map(|(name, _)| name)))
    })?;
    let inside = inside.trim();
    let distinct = inside
        .split_once(char::is_whitespace)
        .filter(|(word, _)| word.eq_ignore_ascii_case("distinct"));
    match (*function, inside, distinct) {
        (Function::Count, "*" | "", _) => Ok((Function::Rows, None)),
        (Function::Count, _, Some((_, column))) => {
            Ok((Function::CountDistinct, Some(column.trim())))
        }
        (_, "*" | "", _) => Err(call.whole_problem("this function needs a column")),
        (_, _, Some(_)) => Err(call.whole_problem("only `count` takes `distinct`")),
        (function, column, None) => Ok((function, Some(column))),
    }
}
