//! Finds the records that end in one block, with as little as possible done in turn.

use restage_sdk::Result;

use super::{Grid, Layout, Records};

/// The most bytes in a record. Without a limit, one open quote would take in a whole file.
pub const MAX_RECORD: usize = 16 << 20;

/// The line and the number of a record, from 1.
#[derive(Clone, Copy)]
pub struct Position {
    pub line: u64,
    pub row: u64,
}

/// Hands each block the position and the text of the record that the one before left unfinished.
pub trait Relay {
    fn take(&mut self) -> Result<Vec<u8>>;
    fn pass(&mut self, state: &[u8]);
}

pub struct Block<'a> {
    pub bytes: &'a [u8],
    pub first: bool,
    pub last: bool,
}

/// The grids of the records that end in `block`, and the position of the first.
pub fn records<'a, R: Records>(
    layout: &'a Layout<R>,
    block: Block<'a>,
    relay: &mut impl Relay,
    (joined, spare): (&'a mut Vec<u8>, &mut Vec<u32>),
) -> Result<(Vec<Grid<'a>>, Position)> {
    let records = &layout.records;
    let guess = if block.first { 0 } else { records.guess_start(block.bytes) };
    let body = records.cut(&block.bytes[guess..], false, spare);

    let state = relay.take()?;
    let (position, unfinished) = match read_state(&state) {
        Some(left) if !block.first => left,
        _ => (Position { line: layout.first_line, row: 1 }, &[][..]),
    };
    joined.clear();
    joined.extend_from_slice(unfinished);
    joined.extend_from_slice(&block.bytes[..guess]);
    let guessed_right = records.cut(joined, false, &mut Vec::new()).source.len() == joined.len();
    let (mut grids, mut rest);
    if guessed_right {
        rest = &block.bytes[guess + body.source.len()..];
        grids = vec![records.cut(joined, false, &mut Vec::new()), body];
    } else {
        *spare = body.starts;
        joined.extend_from_slice(&block.bytes[guess..]);
        grids = vec![records.cut(joined, false, spare)];
        rest = &joined[grids[0].source.len()..];
    }
    if block.last {
        grids.push(records.cut(std::mem::take(&mut rest), true, &mut Vec::new()));
    }

    let line = position.line + grids.iter().map(|grid| u64::from(grid.line_count)).sum::<u64>();
    let row = position.row + grids.iter().map(|grid| grid.rows as u64).sum::<u64>();
    if rest.len() > MAX_RECORD {
        return Err(format!(
            "{}, line {line}: the record that starts here is longer than {} MiB; is a quote left open, or `line_end` wrong?",
            layout.name,
            MAX_RECORD >> 20
        ));
    }
    relay.pass(&[&line.to_le_bytes(), &row.to_le_bytes(), rest].concat());
    Ok((grids, position))
}

fn read_state(state: &[u8]) -> Option<(Position, &[u8])> {
    let (line, rest) = state.split_first_chunk()?;
    let (row, unfinished) = rest.split_first_chunk()?;
    Some((Position { line: u64::from_le_bytes(*line), row: u64::from_le_bytes(*row) }, unfinished))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::{GridBuilder, Sample};

    /// As after a quote that is never closed.
    struct Endless;

    impl Records for Endless {
        fn guess_start(&self, _: &[u8]) -> usize {
            0
        }

        fn cut<'a>(&'a self, text: &'a [u8], _: bool, _: &mut Vec<u32>) -> Grid<'a> {
            GridBuilder::new(text, 1).finish()
        }
    }

    #[test]
    fn a_record_past_the_limit_is_refused_by_its_first_line() {
        let mut sample = Sample::new("in.csv", Vec::new(), false);
        sample.advance(0, 2);
        let (layout, bytes) = (Layout::new(&sample, Endless, Vec::new()), vec![0; MAX_RECORD / 2]);
        let mut relay = Vec::new();
        let [_, second, third] = [true, false, false].map(|first| {
            let block = Block { bytes: &bytes, first, last: false };
            records(&layout, block, &mut relay, (&mut Vec::new(), &mut Vec::new())).err()
        });
        assert_eq!(second, None);
        assert!(
            third.unwrap().starts_with("in.csv, line 3: the record that starts here is longer")
        );
    }
}
