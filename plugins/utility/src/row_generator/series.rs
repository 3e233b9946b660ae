//! The values of one generated column.

use std::ops::Range;

use restage_sdk::data::{Column, DataType, Layout, Values, decimal};

pub struct Series {
    pub ty: DataType,
    pub choices: Choices,
    /// Rows choose at random, instead of in turn.
    pub random: bool,
    /// The share of rows that are NULL, from 0 to 1.
    pub null_share: f64,
    pub seed: u64,
}

pub enum Choices {
    Listed(Column),
    /// Numbers as their type stores them; for a float, its digits at `scale`.
    Steps {
        start: i128,
        step: i128,
        count: u64,
        scale: u8,
    },
}

impl Series {
    /// The most bytes that a value takes.
    pub fn widest(&self) -> usize {
        match &self.choices {
            Choices::Listed(Column { values: Values::Varlen(strings), .. }) => {
                8 + strings.offsets.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0)
                    as usize
            }
            _ => 8,
        }
    }

    pub fn column(&self, rows: Range<u64>) -> Column {
        let mut column = match self.choices {
            Choices::Listed(ref list) => {
                list.take(&self.choose(rows.clone(), list.len() as u64, |choice| choice as u32))
            }
            Choices::Steps { start, step, count, scale } => {
                let (rows, at) =
                    (rows.clone(), |n: u64| start.wrapping_add(step.wrapping_mul(n.into())));
                let float = |n| decimal::to_float(at(n), scale);
                Column::from(match self.ty.layout() {
                    Layout::Wide => {
                        Values::Wide(self.choose(rows, count, at).into_iter().collect())
                    }
                    Layout::Float if self.ty == DataType::Real => {
                        Values::Float(self.choose(rows, count, |n| (float(n) as f32).into()))
                    }
                    Layout::Float => Values::Float(self.choose(rows, count, float)),
                    _ => Values::Int(self.choose(rows, count, |n| {
                        (start as i64).wrapping_add((step as i64).wrapping_mul(n as i64))
                    })),
                })
            }
        };
        if self.null_share > 0.0 {
            let threshold = (self.null_share * u64::MAX as f64) as u64;
            column.nulls.resize(column.len(), 0);
            for (null, row) in column.nulls.iter_mut().zip(rows) {
                *null |= u8::from(draw(!self.seed, row) <= threshold);
            }
        }
        column
    }

    /// For each row, the value of its choice among `count`.
    fn choose<T>(&self, rows: Range<u64>, count: u64, value: impl Fn(u64) -> T) -> Vec<T> {
        let places = 0..(rows.end - rows.start) as u32;
        let draws = places.clone().map(|place| draw(self.seed, rows.start + u64::from(place)));
        if self.random && count < 1 << 24 {
            // WebAssembly has no wide multiplication, and 40 bits leave no bias to speak of.
            draws.map(|draw| value(((draw >> 24) * count) >> 40)).collect()
        } else if self.random {
            draws.map(|draw| value(((u128::from(draw) * u128::from(count)) >> 64) as u64)).collect()
        } else {
            let mut next = rows.start % count;
            let in_turn = |_| {
                let choice = next;
                next = if next + 1 == count { 0 } else { next + 1 };
                value(choice)
            };
            places.map(in_turn).collect()
        }
    }
}

/// The `n`th number of SplitMix64. It is spelled out because jobs rely on its never changing.
pub fn draw(seed: u64, n: u64) -> u64 {
    let mut z = seed.wrapping_add(n.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
