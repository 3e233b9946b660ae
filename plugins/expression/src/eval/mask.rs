//! A set of a batch's rows.

/// A byte a row, 1 for those in the set. Nothing is computed for the others that could fail or be
/// noticed, and their values mean nothing.
#[derive(Clone, Debug)]
pub struct Mask(pub(crate) Vec<u8>);

impl Mask {
    pub fn all(rows: usize) -> Mask {
        Mask(vec![1; rows])
    }

    pub fn count(&self) -> usize {
        let (blocks, rest) = self.0.as_chunks::<32>();
        let in_word = |word: &[u8; 8]| u64::from_ne_bytes(*word).count_ones() as usize;
        let in_block = |block: &[u8; 32]| block.as_chunks().0.iter().map(in_word).sum::<usize>();
        blocks.iter().map(in_block).chain(rest.iter().map(|wanted| usize::from(*wanted))).sum()
    }

    pub fn is_empty(&self) -> bool {
        !self.0.contains(&1)
    }

    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.0[row] != 0
    }

    pub fn remove(&mut self, row: usize) {
        self.0[row] = 0;
    }

    pub fn intersect(&mut self, other: &Mask) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    pub fn subtract(&mut self, other: &Mask) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= !other);
    }

    /// The rows of this set that have a 1 in `flags`, which is empty if none has.
    pub(crate) fn among(&self, flags: &[u8]) -> Mask {
        let mut both: Vec<u8> = self.0.iter().zip(flags).map(|(own, flag)| own & flag).collect();
        both.resize(self.0.len(), 0);
        Mask(both)
    }

    pub fn positions(&self) -> Vec<u32> {
        let (mut positions, mut count) = (vec![0; self.0.len()], 0);
        // Writing every row and advancing past the wanted ones needs no branch.
        let mut visit = |row: usize, wanted: u8| {
            positions[count] = row as u32;
            count += usize::from(wanted);
        };
        let (blocks, rest) = self.0.as_chunks::<16>();
        for (at, block) in blocks.iter().enumerate() {
            (0..16).for_each(|lane| visit(at * 16 + lane, block[lane]));
        }
        (blocks.len() * 16..).zip(rest).for_each(|(row, wanted)| visit(row, *wanted));
        positions.truncate(count);
        positions
    }
}
