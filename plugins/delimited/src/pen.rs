//! Writes short pieces into a buffer that was sized beforehand.
//!
//! A copy of unknown length leaves the sandbox, so each piece is written as whole words or
//! vectors, and the next piece overwrites what was too much.

use crate::simd::{Lane, array, array_mut};

/// How far past its last piece a pen may write.
pub const SLACK: usize = 48;

pub struct Pen<'a> {
    paper: &'a mut [u8],
    at: usize,
}

impl<'a> Pen<'a> {
    /// `paper` needs room for all that will be written, and [`SLACK`].
    pub fn new(paper: &'a mut [u8]) -> Pen<'a> {
        Pen::at(paper, 0)
    }

    pub fn at(paper: &'a mut [u8], at: usize) -> Pen<'a> {
        Pen { paper, at }
    }

    #[inline(always)]
    pub fn written(&self) -> usize {
        self.at
    }

    #[inline(always)]
    fn room<const N: usize>(&mut self) -> &mut [u8; N] {
        array_mut(self.paper, self.at).expect("the paper was sized for all that is written")
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.byte_if(byte, true);
    }

    /// Does not branch.
    #[inline(always)]
    pub fn byte_if(&mut self, byte: u8, wanted: bool) {
        *self.room() = [byte];
        self.at += usize::from(wanted);
    }

    /// Writes the lowest `length` bytes of a word, lowest first.
    #[inline(always)]
    pub fn word(&mut self, word: u64, length: usize) {
        *self.room() = word.to_le_bytes();
        self.at += length;
    }

    #[inline(always)]
    pub fn slice(&mut self, bytes: &[u8]) {
        let target = &mut self.paper[self.at..][..bytes.len()];
        self.at += bytes.len();
        match bytes.len() {
            8..16 => copy_ends::<8>(bytes, target),
            16..=32 => copy_ends::<16>(bytes, target),
            _ => target.copy_from_slice(bytes),
        }
    }

    /// Writes a piece of a longer buffer, which is faster than [`Pen::slice`].
    #[inline(always)]
    pub fn copy(&mut self, from: &[u8], start: usize, length: usize) {
        match array::<_, SLACK>(from, start) {
            Some(source) if length <= SLACK => {
                let (source, target) =
                    (source.as_chunks().0, self.room::<SLACK>().as_chunks_mut().0);
                for lane in 0..SLACK / 16 {
                    Lane::load(&source[lane]).store(&mut target[lane]);
                }
                self.at += length;
            }
            _ => {
                self.paper[self.at..][..length].copy_from_slice(&from[start..][..length]);
                self.at += length;
            }
        }
    }

    /// Copies up to and including the first `stop`, or else all. If there was a `stop`, returns
    /// how many bytes that was.
    #[inline(always)]
    pub fn copy_through(
        &mut self,
        from: &[u8],
        start: usize,
        end: usize,
        stop: u8,
    ) -> Option<usize> {
        let mut at = start;
        while at < end {
            let (plain, seen) = match array(from, at).map(Lane::load) {
                Some(lane) => {
                    lane.store(self.room());
                    (lane.find([stop]).trailing_zeros() as usize, (end - at).min(16))
                }
                None => {
                    *self.room() = [from[at]];
                    (usize::from(from[at] != stop), 1)
                }
            };
            let length = seen.min(plain + 1);
            self.at += length;
            at += length;
            if plain < seen {
                return Some(at - start);
            }
        }
        None
    }
}

/// Copies from `N` to twice `N` bytes as two pieces that may overlap.
#[inline(always)]
fn copy_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
    let last = from.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    to[last..][..N].copy_from_slice(&from[last..][..N]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_what_plain_copies_give() {
        let mut random = fastrand::Rng::with_seed(1);
        let from: Vec<u8> = (0..200).map(|_| random.u8(0..30)).collect();
        for _ in 0..2_000 {
            let (mut paper, mut plain) = (vec![0; 210 + SLACK], Vec::<u8>::new());
            let mut pen = Pen::new(&mut paper);
            let start = random.usize(0..=from.len());
            let piece = &from[start..from.len().min(start + random.usize(0..70))];
            pen.copy(&from, start, piece.len());
            pen.slice(piece);
            plain.extend(piece.repeat(2));
            let stop = piece.iter().position(|byte| *byte == 0);
            let length = stop.map_or(piece.len(), |stop| stop + 1);
            assert_eq!(
                pen.copy_through(&from, start, start + piece.len(), 0),
                stop.map(|_| length)
            );
            plain.extend(&piece[..length]);
            let written = pen.written();
            assert_eq!(paper[..written], plain);
        }
    }
}
