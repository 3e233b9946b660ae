//! BASIC's patterns, such as `3N'-'0A`.

use std::ops::Range;

use crate::eval::{Call, Outcome, Text, index};

/// From `least` to `most` characters of a class, or a literal text.
enum Part {
    Run { class: char, negated: bool, least: usize, most: usize },
    Literal(String),
}

/// A value mark parts the patterns of which any one may match.
struct Alternatives(Vec<Vec<Part>>);

fn alternatives(pattern: &str) -> Result<Alternatives, String> {
    Ok(Alternatives(pattern.split('\u{fd}').map(parts).collect()))
}

fn parts(mut pattern: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut in_bare_literal = false;
    while let Some(first) = pattern.chars().next() {
        let found = run(pattern).or_else(|| {
            let (inside, rest) = pattern.strip_prefix(['\'', '"'])?.split_once(first)?;
            Some((Part::Literal(inside.into()), rest))
        });
        let is_bare = found.is_none();
        let (part, rest) =
            found.unwrap_or((Part::Literal(first.into()), &pattern[first.len_utf8()..]));
        match parts.last_mut() {
            Some(Part::Literal(text)) if is_bare && in_bare_literal => text.push(first),
            _ => parts.push(part),
        }
        (pattern, in_bare_literal) = (rest, is_bare);
    }
    parts
}

fn run(pattern: &str) -> Option<(Part, &str)> {
    fn count(text: &str) -> Option<(usize, &str)> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        Some((text[..text.len() - rest.len()].parse().ok()?, rest))
    }
    if let Some(rest) = pattern.strip_prefix("...") {
        return Some((Part::Run { class: 'X', negated: false, least: 0, most: usize::MAX }, rest));
    }
    let negated = pattern.starts_with('~');
    let (least, rest) = count(&pattern[usize::from(negated)..])?;
    let range = rest.strip_prefix('-').and_then(count);
    let (most, rest) = range.unwrap_or((if least == 0 { usize::MAX } else { least }, rest));
    let class = rest.chars().next()?.to_ascii_uppercase();
    matches!(class, 'N' | 'A' | 'X')
        .then(|| (Part::Run { class, negated, least, most }, &rest[1..]))
}

impl Part {
    /// The byte offsets at which it can end, if it starts at `start`; from the nearest.
    fn ends<'a>(&'a self, text: &'a str, start: usize) -> impl Iterator<Item = usize> + 'a {
        let (rest, literal, run) = match self {
            Part::Literal(literal) => (&text[start..], Some(literal), None),
            Part::Run { class, negated, least, most } => {
                (&text[start..], None, Some((*class, *negated, *least, *most)))
            }
        };
        let literal =
            literal.filter(|literal| rest.starts_with(*literal)).map(|literal| literal.len());
        let run = run.into_iter().flat_map(move |(class, negated, least, most)| {
            let fits = move |(_, c): &(usize, char)| match class {
                'N' => c.is_ascii_digit() != negated,
                'A' => c.is_alphabetic() != negated,
                _ => true,
            };
            let after =
                rest.char_indices().take(most).take_while(fits).map(|(at, c)| at + c.len_utf8());
            [0].into_iter().chain(after).skip(least)
        });
        literal.into_iter().chain(run).map(move |length| start + length)
    }

    fn is_unbounded(&self) -> bool {
        matches!(self, Part::Run { most: usize::MAX, .. })
    }
}

/// Where each part lies, if together they cover the text. An earlier `0N` or `0A` takes all it
/// can, and an earlier `0X` as little.
fn cover(parts: &[Part], text: &str) -> Option<Vec<Range<usize>>> {
    // For each part, the places where it can end, each with a place where it then starts.
    let mut reached: Vec<Vec<(usize, usize)>> = vec![vec![(0, 0)]];
    for (at, part) in parts.iter().enumerate() {
        let mut ends: Vec<(usize, usize)> = Vec::new();
        for (start, _) in &reached[at] {
            // An unbounded run from here would end only where one from earlier does.
            if !(part.is_unbounded() && ends.last().is_some_and(|(end, _)| end >= start)) {
                ends.extend(part.ends(text, *start).map(|end| (end, *start)));
            }
        }
        ends.sort_unstable();
        ends.dedup_by_key(|(end, _)| *end);
        reached.push(ends);
    }
    let (mut end, mut ranges) = (text.len(), vec![0..0; parts.len()]);
    for at in (0..parts.len()).rev() {
        let earliest = reached[at + 1].iter().find(|found| found.0 == end)?.1;
        let greedy = at > 0 && matches!(parts[at - 1], Part::Run { class: 'N' | 'A', .. });
        let latest = || {
            let mut starts = reached[at].iter().rev().map(|(start, _)| *start);
            starts.find(|start| *start <= end && parts[at].ends(text, *start).any(|e| e == end))
        };
        let start = if greedy { latest().unwrap_or(earliest) } else { earliest };
        (ranges[at], end) = (start..end, start);
    }
    (end == 0).then_some(ranges)
}

pub fn matches(a: &Call) -> Outcome<bool> {
    Ok(a.prepared(1, alternatives)?.0.iter().any(|parts| cover(parts, a.text(0)).is_some()))
}

pub fn match_field(a: &Call, out: &mut Text) -> Outcome<()> {
    let ranges = a.prepared(1, alternatives)?.0.iter().find_map(|parts| cover(parts, a.text(0)));
    let taken = ranges.and_then(|ranges| ranges.get(index(a.int(2).saturating_sub(1))).cloned());
    out.give(taken.map_or("", |range| &a.text(0)[range]))
}
