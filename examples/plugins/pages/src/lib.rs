//! Reads a web API whose pages are `{"items": [{…}, …], "next": URL or null}`.

use std::collections::BTreeMap;

use restage_sdk::data::{Field, Value};
use restage_sdk::{
    ColumnSetting, Declaration, Grant, Page, Planned, Problems, Request, Result, StageType,
    context, http, paged_source,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

const TOKEN: &str = "PAGES_TOKEN";

/// Reads the items of a paged JSON API.
#[derive(Deserialize, JsonSchema)]
struct Pages {
    /// The first page.
    url: String,
    /// The keys of an item, and their types.
    columns: Vec<ColumnSetting>,
}

#[derive(Deserialize)]
struct Answer {
    /// Raw, so that a long number keeps its digits.
    items: Vec<BTreeMap<String, Box<RawValue>>>,
    next: Option<String>,
}

impl StageType for Pages {
    const NAME: &str = "pages";
    const NEEDS: &[(Grant, &str)] = &[(Grant::Env, TOKEN)];

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let fields = Declaration::fields(&self.columns, "/columns")?;
        let mut url = self.url;
        Ok(paged_source(request, fields.clone(), move |page| {
            let next = read(&url, &fields, page)?;
            Ok(next.map(|next| url = next).is_some())
        })?)
    }
}

/// Adds one page's items, and returns the URL of the next.
fn read(url: &str, fields: &[Field], page: &mut Page) -> Result<Option<String>> {
    let mut request = http::Request::get(url);
    if let Some(token) = context::lookup(&format!("${TOKEN}")).and_then(|variable| variable.text) {
        request = request.header("authorization", &format!("Bearer {token}"));
    }
    let answer: Answer = request.send()?.json()?;
    for item in &answer.items {
        let values =
            fields.iter().map(|field| item.get(&field.name).map_or(Value::Null, |raw| value(raw)));
        if let Err(reason) = page.push(values) {
            page.reject(serde_json::to_string(item).unwrap_or_default(), reason);
        }
    }
    Ok(answer.next)
}

/// A string's content, or else the JSON as it is. The page converts that to the column's type.
fn value(raw: &RawValue) -> Value<'_> {
    serde_json::from_str::<Option<String>>(raw.get()).map_or(raw.get().into(), Value::from)
}

restage_sdk::plugin! { stages: [Pages] }
