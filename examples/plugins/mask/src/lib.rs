use restage_sdk::data::DataType;
use restage_sdk::{Planned, Problems, Request, StageType, Transform};
use schemars::JsonSchema;
use serde::Deserialize;

/// Hides all but the first letter of each word.
#[derive(Deserialize, JsonSchema)]
struct Mask {
    /// The column to hide.
    column: String,
}

impl StageType for Mask {
    const NAME: &str = "mask";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let mut stage = Transform::new(request)?;
        let plain = stage.read("/column", &self.column)?;
        let hidden = stage.write(&self.column, DataType::TEXT);
        Ok(stage.each_row(move |row| row.set(hidden, row.text(plain).map(|text| hide(&text)))))
    }
}

fn hide(text: &str) -> String {
    let before = std::iter::once(' ').chain(text.chars());
    let is_shown = |before: char, letter: char| before == ' ' || letter == ' ';
    before.zip(text.chars()).map(|(a, b)| if is_shown(a, b) { b } else { '*' }).collect()
}

restage_sdk::plugin! { stages: [Mask] }

#[test]
fn only_first_letters_show() -> Result<(), String> {
    let (settings, columns) = (r#"{"column": "name"}"#, ["id integer", "name varchar"]);
    let rows: [&[_]; 2] = [&["1", "Zoë Ash"], &["2", "NULL"]];
    let output = restage_sdk::testing::run::<Mask>(settings, &columns, &rows)?;
    assert_eq!(output.rows, [["1", "Z** A**"], ["2", "NULL"]]);
    Ok(())
}
