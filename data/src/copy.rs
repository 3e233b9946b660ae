//! Copies short byte strings as whole vectors.
//!
//! A copy of unknown length calls `memcpy`, and in a plugin that call leaves the sandbox. Copying a
//! fixed block and keeping only its start is several times faster.

/// How far a copy may reach past a string's start. Buffers with this much to spare are fastest.
pub const BLOCK: usize = 48;

/// Appends `length` bytes of `from`, starting at `start`.
#[inline(always)]
pub fn append(to: &mut Vec<u8>, from: &[u8], start: usize, length: usize) {
    if length <= BLOCK
        && to.capacity() - to.len() >= BLOCK
        && let Some(block) = from.get(start..).and_then(<[u8]>::first_chunk::<BLOCK>)
    {
        // SAFETY: there is room for a block past the end, and the `length` bytes that the vector
        // gains are the first of those just written.
        unsafe {
            let (source, target) =
                (block.as_ptr().cast::<Lane>(), to.as_mut_ptr().add(to.len()).cast::<Lane>());
            for lane in 0..BLOCK / size_of::<Lane>() {
                target.add(lane).write_unaligned(source.add(lane).read_unaligned());
            }
            to.set_len(to.len() + length);
        }
    } else {
        to.extend_from_slice(&from[start..start + length]);
    }
}

#[cfg(target_arch = "wasm32")]
type Lane = std::arch::wasm32::v128;
#[cfg(not(target_arch = "wasm32"))]
type Lane = [u8; 16];

#[cfg(test)]
mod tests {
    #[test]
    fn gives_what_a_plain_copy_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        let from: Vec<u8> = (0..=255).collect();
        for _ in 0..2_000 {
            let (mut fast, mut plain) = (Vec::with_capacity(random.usize(0..200)), Vec::new());
            for _ in 0..8 {
                let start = random.usize(0..=from.len());
                let length = random.usize(0..=(from.len() - start).min(60));
                super::append(&mut fast, &from, start, length);
                plain.extend_from_slice(&from[start..start + length]);
            }
            assert_eq!(fast, plain);
        }
    }
}
