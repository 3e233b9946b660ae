//! Loops over columns, `N` values a turn.
//!
//! The sandbox checks for interruption on every turn of a loop. At one vector a turn, as the
//! compiler would have it, that check costs more than the work.

#[inline(always)]
pub fn zip<const N: usize, A: Copy, B: Copy, U: Copy + Default>(
    a: &[A],
    b: &[B],
    combine: impl Fn(A, B) -> U,
) -> Vec<U> {
    let mut out = vec![U::default(); a.len().min(b.len())];
    let (blocks, rest) = out.as_chunks_mut::<N>();
    for (block, (a, b)) in
        blocks.iter_mut().zip(a.as_chunks::<N>().0.iter().zip(b.as_chunks::<N>().0))
    {
        let (a, b) = (*a, *b);
        for lane in 0..N {
            block[lane] = combine(a[lane], b[lane]);
        }
    }
    let done = blocks.len() * N;
    for (value, (a, b)) in rest.iter_mut().zip(a[done..].iter().zip(&b[done..])) {
        *value = combine(*a, *b);
    }
    out
}

#[inline(always)]
pub fn map<const N: usize, A: Copy, U: Copy + Default>(
    values: &[A],
    change: impl Fn(A) -> U,
) -> Vec<U> {
    zip::<N, _, _, _>(values, values, |value, _| change(value))
}

/// The bits that any value gives.
#[inline(always)]
pub fn any_bits<A: Copy>(values: &[A], bits: impl Fn(A) -> u64) -> u64 {
    let (blocks, rest) = values.as_chunks::<16>();
    let of = |values: &[A]| values.iter().fold(0, |any, value| any | bits(*value));
    blocks.iter().fold(of(rest), |any, block| any | of(block))
}

pub fn is_ascii(bytes: &[u8]) -> bool {
    let (words, rest) = bytes.as_chunks();
    rest.is_ascii() && any_bits(words, u64::from_ne_bytes) & 0x8080_8080_8080_8080 == 0
}
