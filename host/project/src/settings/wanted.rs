//! What a JSON Schema allows of a single value.

use restage_data::quoted;
use serde_json::Value as Json;

use super::parse;

#[derive(Clone, Debug, Default)]
pub(super) struct Wanted {
    pub text: bool,
    pub format: Option<String>,
    pub choices: Vec<String>,
    boolean: bool,
    integer: bool,
    float: bool,
    least: Option<f64>,
    most: Option<f64>,
}

/// Whether a schema without alternatives lets a value be of this JSON type.
pub(super) fn allows(schema: &Json, ty: &str) -> bool {
    match &schema["type"] {
        Json::Array(types) => types.iter().any(|other| other == ty),
        Json::Null => ["enum", "const"].iter().all(|key| schema.get(key).is_none()),
        only => only == ty,
    }
}

impl Wanted {
    pub fn new(alternatives: &[&Json]) -> Wanted {
        let mut wanted = Wanted::default();
        for schema in alternatives {
            let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
            let choices: Vec<_> = listed.filter_map(Json::as_str).map(String::from).collect();
            if choices.is_empty() && allows(schema, "string") {
                wanted.text = true;
                wanted.format = schema["format"].as_str().map(String::from);
            }
            wanted.choices.extend(choices);
            wanted.boolean |= allows(schema, "boolean");
            wanted.integer |= allows(schema, "integer");
            wanted.float |= allows(schema, "number");
            wanted.least = wanted.least.or(schema["minimum"].as_f64());
            wanted.most = wanted.most.or(schema["maximum"].as_f64());
        }
        wanted
    }

    pub fn is_anything(&self) -> bool {
        self.text || self.boolean || self.integer || self.float || !self.choices.is_empty()
    }

    /// Text stays text where that is allowed.
    pub fn convert(&self, text: &str) -> Result<Json, String> {
        if self.text || self.choices.iter().any(|choice| choice == text) {
            return Ok(text.into());
        }
        self.typed(text)
    }

    /// A value that was written without quotes stays a number or a boolean where that is allowed.
    pub fn convert_bare(&self, text: &str) -> Result<Json, String> {
        self.typed(text).or_else(|_| self.convert(text))
    }

    fn typed(&self, text: &str) -> Result<Json, String> {
        let integer = parse::integer(text).ok().filter(|_| self.integer).map(Json::from);
        let float = text.trim().parse().ok().filter(|_| self.float);
        let float = float.and_then(serde_json::Number::from_f64).map(Json::from);
        let boolean = parse::boolean(text).ok().filter(|_| self.boolean).map(Json::from);
        let value = integer.or(float).or(boolean).ok_or_else(|| self.refusal(text))?;
        match (value.as_f64(), self.least, self.most) {
            (Some(number), Some(least), _) if number < least => {
                Err(format!("{text} is less than {least}"))
            }
            (Some(number), _, Some(most)) if number > most => {
                Err(format!("{text} is more than {most}"))
            }
            _ => Ok(value),
        }
    }

    fn refusal(&self, text: &str) -> String {
        if !self.choices.is_empty() {
            return parse::not_among(text, self.choices.iter().map(String::as_str));
        }
        let what = match self {
            Wanted { float: true, .. } => "a number",
            Wanted { integer: true, .. } => "a whole number",
            _ => "true or false",
        };
        format!("{} is not {what}", quoted(text))
    }

    /// A value that the schema allows, in place of one that is not yet known.
    pub fn stand_in(&self, written: &str) -> Json {
        match self.choices.first() {
            _ if self.text => written.into(),
            Some(choice) => choice.as_str().into(),
            None if self.integer || self.float => {
                (self.least.unwrap_or(1.0).max(1.0).ceil() as i64).into()
            }
            None => false.into(),
        }
    }
}
