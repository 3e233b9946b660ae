//! How the rows of a link differ from those that a test expects.

use std::collections::{HashMap, VecDeque};

use restage_data::Field;

type Row = Vec<Option<String>>;

pub struct Difference {
    pub link: String,
    /// The columns that the test names.
    pub fields: Vec<Field>,
    pub expected: Vec<Row>,
    pub got: Vec<Row>,
    /// The positions of expected rows that did not come, and of rows that were not expected.
    pub missing: Vec<usize>,
    pub surplus: Vec<usize>,
    /// The same rows came, in another order.
    pub is_order: bool,
}

impl Difference {
    pub fn find(
        link: &str,
        fields: Vec<Field>,
        (expected, got): (Vec<Row>, Vec<Row>),
        any_order: bool,
    ) -> Option<Difference> {
        let (mut missing, mut surplus) = unmatched(&expected, &got);
        let is_order = missing.is_empty() && surplus.is_empty();
        if is_order {
            missing =
                (0..got.len()).filter(|row| !any_order && expected[*row] != got[*row]).collect();
            surplus.clone_from(&missing);
        }
        let differs = !(missing.is_empty() && surplus.is_empty());
        let link = link.into();
        differs.then_some(Difference { link, fields, expected, got, missing, surplus, is_order })
    }
}

/// The rows of each side that have no equal on the other. Equals in the same place pair first.
fn unmatched(expected: &[Row], got: &[Row]) -> (Vec<usize>, Vec<usize>) {
    let astray = |row: &usize| expected.get(*row) != got.get(*row);
    let mut waiting = HashMap::<_, VecDeque<_>>::new();
    for row in (0..expected.len()).filter(astray) {
        waiting.entry(&expected[row]).or_default().push_back(row);
    }
    let is_surplus =
        |row: &usize| waiting.get_mut(&got[*row]).and_then(VecDeque::pop_front).is_none();
    let surplus = (0..got.len()).filter(astray).filter(is_surplus).collect();
    let mut missing: Vec<_> = waiting.into_values().flatten().collect();
    missing.sort_unstable();
    (missing, surplus)
}
