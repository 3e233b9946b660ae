//! Cuts regular delimited text 64 bytes at a time, and gives up on anything unusual.

use super::grid::{Grid, Wrapping};
use crate::Dialect;
use crate::simd::{Window, array_mut, windows};

/// The whole records of `text`, if each has `width` fields and quotes only as RFC 4180 has them.
/// The grid takes `starts` for its own.
pub fn scan<'a>(
    text: &'a [u8],
    dialect: &'a Dialect,
    width: usize,
    starts: &mut Vec<u32>,
) -> Option<Grid<'a>> {
    let (&[line_end], &([] | [_]), None, false) =
        (&dialect.line_end.bytes[..], &dialect.delimiter[..], dialect.escape, dialect.spaced)
    else {
        return None;
    };
    let lines = &text[..memchr::memrchr(line_end, text)? + 1];
    if starts.len() < lines.len() + 129 {
        starts.resize(lines.len() + 129, 0);
    }
    let delimiter = dialect.delimiter.first().copied().unwrap_or(line_end);
    let marks = Marks { delimiter, line_end, quote: dialect.quote };
    let returns = dialect.line_end.after_returns;
    let found = if returns && lines.ends_with(b"\r\n") {
        marks.find::<true>(lines, starts)
    } else {
        marks.find::<false>(lines, starts)
    };
    let rows = found.records as usize;
    if found.irregular != 0 || rows.checked_mul(width)? > found.cells {
        return None;
    }
    let mut some_return = false;
    for row in 1..=rows {
        match lines[..starts[row * width] as usize] {
            [.., b'\r', b'\r', b'\n'] if returns => return None,
            [.., before, last] if last == line_end => some_return |= before == b'\r',
            [last] if last == line_end => {}
            _ => return None,
        }
    }
    let mut grid = Grid {
        source: &text[..starts[rows * width] as usize],
        text: text.into(),
        starts: std::mem::take(starts),
        width,
        rows,
        wrapping: Wrapping {
            quote: dialect.quote,
            doubled: found.doubled != 0,
            returns: returns && some_return,
            null: &dialect.null,
        },
        records: Vec::new(),
        lines: Vec::new(),
        line_count: found.records,
        faults: Vec::new(),
    };
    if found.quoted_line_ends != 0 {
        count_lines(&mut grid, line_end);
    }
    Some(grid)
}

fn count_lines(grid: &mut Grid, line_end: u8) {
    grid.line_count = 0;
    let mut line_start = 0;
    for end in memchr::memchr_iter(line_end, grid.source) {
        if line_start == grid.starts[grid.lines.len() * grid.width] as usize {
            grid.lines.push(grid.line_count);
        }
        grid.line_count += 1;
        line_start = end + 1;
    }
}

#[derive(Clone, Copy)]
struct Marks {
    delimiter: u8,
    line_end: u8,
    quote: Option<u8>,
}

/// What the windows so far have held. Masks have a bit for each byte of a window.
#[derive(Default)]
struct Found {
    cells: usize,
    records: u32,
    irregular: u64,
    doubled: u64,
    quoted_line_ends: u64,
    /// All ones if the last window ended within quotes.
    inside: u64,
    /// Whether the last window ended in a separator or closing quote, a closing quote, a return.
    may_open: u64,
    closed: u64,
    returned: u64,
}

impl Marks {
    #[inline(never)]
    fn find<const RETURNS: bool>(self, text: &[u8], starts: &mut [u32]) -> Found {
        let mut found = Found { may_open: 1, ..Found::default() };
        let padding = (0..).find(|byte| {
            ![self.line_end, self.delimiter].contains(byte) && Some(*byte) != self.quote
        });
        let (whole, last) = windows(text, padding.unwrap_or_default());
        starts[0] = 0;
        let mut after = 1;
        for part in [whole, &[last]] {
            for window in part {
                let separators = self.separators::<RETURNS>(Window::load(window), &mut found);
                if let Some(slots) = array_mut(starts, found.cells + 1) {
                    found.cells += list_bits(separators, after, slots);
                }
                after += 64;
            }
        }
        found
    }

    /// The delimiters and line ends that are outside quotes.
    #[inline(always)]
    fn separators<const RETURNS: bool>(self, window: Window, found: &mut Found) -> u64 {
        let line_ends = window.find([self.line_end]);
        let quotes = self.quote.map_or(0, |quote| window.find([quote]));
        let inside = running_parity(quotes) ^ found.inside;
        let separators = (window.find([self.delimiter]) | line_ends) & !inside;
        let closing = quotes & !inside;
        let (may_open, closed) = (separators | closing, closing << 1 | found.closed);
        let mut may_follow = separators | quotes;
        if RETURNS {
            let returns = window.find([b'\r']) & !inside;
            found.irregular |= (returns << 1 | found.returned) & !line_ends;
            found.returned = returns >> 63;
            may_follow |= returns;
        }
        found.irregular |=
            quotes & inside & !(may_open << 1 | found.may_open) | closed & !may_follow;
        found.doubled |= closed & quotes;
        found.quoted_line_ends |= line_ends & inside;
        found.records += (line_ends & !inside).count_ones();
        found.inside = (inside as i64 >> 63) as u64;
        (found.may_open, found.closed) = (may_open >> 63, closing >> 63);
        separators
    }
}

/// For each bit, whether it and those below it hold an odd number of ones.
#[inline(always)]
fn running_parity(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

/// Lists `base` plus the place of each one, and returns their number. Writing more slots than
/// there are ones is cheaper than a branch that cannot be foreseen.
#[inline(always)]
fn list_bits(mut bits: u64, base: u32, slots: &mut [u32; 64]) -> usize {
    let count = bits.count_ones() as usize;
    for (group, slots) in slots.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        for slot in slots {
            *slot = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if count <= 16 * (group + 1) {
            break;
        }
    }
    count
}
