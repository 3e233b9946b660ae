//! Checks a call against its function's signature.

use std::ops::Range;

use restage_data::{DataType, nearest};

use super::Checker;
use crate::eval::{Site, check_constants};
use crate::functions::{self, Body, Function, Parameter, Signature, basic, casts};
use crate::syntax::Node;
use crate::term::Kind;
use crate::{Error, Name, Term};

impl Checker<'_> {
    pub(super) fn call(&mut self, name: &Name, nodes: &[Node], target: Option<DataType>) -> Term {
        let found = functions::find(&name.text);
        let signature = found.map(Function::signature);
        let mut terms = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            let parameter = signature.as_ref().and_then(|signature| signature.parameter(at));
            terms.push(
                self.term(node, target.filter(|_| parameter.is_some_and(|p| p.ty == "same"))),
            );
        }
        let called = match found.zip(signature) {
            Some((function, signature)) if signature.takes(nodes.len()) => {
                let arguments = self.arguments(&signature, nodes, terms);
                let spans: Vec<_> = nodes.iter().map(|node| node.span.clone()).collect();
                self.apply(function, arguments, &spans, target, &name.span)
            }
            Some((function, _)) => {
                let given = format!("{} does not take {} arguments", function.name(), nodes.len());
                let given = if nodes.len() == 1 { given.trim_end_matches('s') } else { &given };
                Err(Error::new(name.span.clone(), given)
                    .help(format!("it is {}", function.usage())))
            }
            None => Err(unknown(name)),
        };
        self.keep(called)
    }

    /// Each in its parameter's type, and then the defaults of those left out.
    fn arguments(&mut self, signature: &Signature, nodes: &[Node], terms: Vec<Term>) -> Vec<Term> {
        let mut arguments = Vec::new();
        for (at, (node, term)) in nodes.iter().zip(terms).enumerate() {
            let parameter = signature.parameter(at).expect("the count is checked");
            arguments.push(self.argument(parameter, node, term));
        }
        for default in signature.parameters.iter().skip(nodes.len()).map_while(|p| p.default) {
            arguments.push(self.definition(default));
        }
        arguments
    }

    fn argument(&mut self, parameter: &Parameter, node: &Node, term: Term) -> Term {
        let (build, from) = (self.build(), term.kind.ty());
        let is_moment = matches!(from, DataType::Timestamp | DataType::Timestamptz);
        let cut = |function, term, ty| build.apply(function, vec![term], Kind::Typed(ty));
        let converted = match parameter.ty {
            "any" | "same" => Ok(term),
            "number" => build.number(term),
            "test" => build.truth(term),
            "bytes" if from == DataType::Varbinary => Ok(term),
            "bytes" => build.convert(term, DataType::TEXT),
            "integer" if from.is_integer() => Ok(term),
            "integer" => build.number(term).map(|term| cut(&casts::WHOLE, term, DataType::Bigint)),
            "date" if is_moment => Ok(cut(&casts::DATE_PART, term, DataType::Date)),
            "time" if is_moment => Ok(cut(&casts::TIME_PART, term, DataType::Time)),
            name => return self.convert(node, term, name.parse().expect("the table is tested")),
        };
        self.keep_at(node, converted)
    }

    fn apply(
        &mut self,
        function: &'static Function,
        mut arguments: Vec<Term>,
        spans: &[Range<usize>],
        target: Option<DataType>,
        name: &Range<usize>,
    ) -> Result<Term, Error> {
        let at_name = |why| Error::new(name.clone(), why);
        if function.name() == "Status" {
            let none = "Status needs an Iconv or Oconv before it, in the same expression";
            arguments = self.conversion.clone().ok_or_else(|| at_name(none.into()))?;
        } else if let Some(conversion) = basic::conversion(function, &arguments) {
            self.conversion = Some(conversion);
        }
        let kind = match (function.body, function.typing, function.signature().result) {
            (Body::Stage(which), ..) => {
                return self.scope.stage_function(which, arguments).map_err(at_name);
            }
            (Body::Rewrite(rewrite), ..) => {
                return rewrite(&self.build(), arguments, target).map_err(at_name);
            }
            (_, Some(typing), _) => typing(&arguments, target).map_err(at_name)?,
            (.., "same") => {
                let kind;
                (kind, arguments) = self.build().alike(arguments, None).map_err(at_name)?;
                kind
            }
            (.., "test") => Kind::TRUTH,
            (.., name) => Kind::Typed(name.parse().expect("the table is tested")),
        };
        if kind != Kind::Unknown && arguments.iter().all(|term| term.kind != Kind::Unknown) {
            let site = Site::new(function, kind.ty(), &arguments);
            check_constants(&site, &arguments, spans, self.scope.world())?;
        }
        Ok(self.build().apply(function, arguments, kind))
    }
}

/// What people bring from SQL and spreadsheets.
const ELSEWHERE: [(&str, &str); 14] = [
    ("upper", "UpCase"),
    ("lower", "DownCase"),
    ("length", "Len"),
    ("coalesce", "NullToValue"),
    ("nvl", "NullToValue"),
    ("ifnull", "NullToValue"),
    ("nullif", "MakeNull"),
    ("replace", "Change"),
    ("round", "Fix"),
    ("substr", "Substrings1"),
    ("substring", "Substrings1"),
    ("year", "YearFromDate"),
    ("month", "MonthFromDate"),
    ("now", "CurrentTimestamp"),
];

fn unknown(name: &Name) -> Error {
    let foreign = ELSEWHERE.iter().find(|(foreign, _)| foreign.eq_ignore_ascii_case(&name.text));
    let meant = foreign.map(|(_, ours)| *ours);
    let meant = meant.or_else(|| nearest(&name.text, functions::all().flat_map(Function::names)));
    let error = Error::new(name.span.clone(), format!("there is no function `{}`", name.text));
    Error { help: meant.map(|meant| format!("did you mean `{meant}`?")), ..error }
}
