//! Reads a function's signature: `Name|Alias(s text, n integer = 1, rest any...) text`.
//!
//! A parameter that may be left out has a default or ends in `?`, and a last one that may be
//! repeated ends in `...`. Besides the SQL types there are:
//!
//! - `integer`: any number, without its fraction;
//! - `number`: any number, or a text that reads as one;
//! - `test`: a condition, and as a result 1 or 0;
//! - `bytes`: a text or a `varbinary`;
//! - `any`: left as it is;
//! - `same`: left as it is, and as a result a type that holds every argument.

use super::Function;

pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub result: &'static str,
}

pub struct Parameter {
    pub ty: &'static str,
    /// An expression.
    pub default: Option<&'static str>,
    is_optional: bool,
    repeats: bool,
}

impl Signature {
    pub fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.parameters.last().filter(|last| last.repeats))
    }

    pub fn takes(&self, count: usize) -> bool {
        self.parameters.get(count).is_none_or(|next| next.is_optional)
            && (count == 0 || self.parameter(count - 1).is_some())
    }
}

impl Function {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.signature.split('(').take(1).flat_map(|names| names.split('|'))
    }

    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    /// What lies between the brackets, and after them.
    fn halves(&self) -> (&'static str, &'static str) {
        let rest = self.signature.split_once('(').map_or("", |(_, rest)| rest);
        rest.split_once(") ").unwrap_or_default()
    }

    pub fn usage(&self) -> String {
        format!("{}({})", self.name(), self.halves().0)
    }

    pub fn signature(&self) -> Signature {
        let (inside, result) = self.halves();
        let parameter = |text: &'static str| {
            let (declared, default) =
                text.split_once(" = ").map_or((text, None), |(a, b)| (a, Some(b)));
            let (_name, ty) = declared.split_once(' ')?;
            Some(Parameter {
                ty: ty.trim_end_matches(['?', '.']),
                default,
                is_optional: default.is_some() || ty.ends_with('?'),
                repeats: ty.ends_with("..."),
            })
        };
        Signature { parameters: inside.split(", ").filter_map(parameter).collect(), result }
    }
}
