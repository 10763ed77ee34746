//! Searches for a hundred or so literals at once, ignoring ASCII case, 64 bytes at a step.
//!
//! The literals are dealt into eight buckets. For each of several pairs of offsets, a table maps
//! a hash of the two bytes there to the buckets that hold a literal with such a pair. A position
//! where one bucket survives every table is then compared exactly, so the tables decide only
//! speed. Teddy, in `aho-corasick`, looks at single bytes and lets too much prose through for
//! this many literals.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

const BLOCK: usize = 64;
/// The tables look at this many bytes of a literal.
const WINDOW: usize = 6;
const PAIRS: [(usize, usize); 7] = [(0, 1), (1, 2), (0, 2), (2, 3), (1, 3), (3, 4), (4, 5)];
/// Common words begin many literals, so this many bytes are compared at once before any loop.
const HEAD: usize = 16;
const SHORTEST: usize = 3;
const SLOTS: usize = 2048;
/// The sieve knows each literal by as many of its first bytes as the longest of these that fits.
const STARTS: [usize; 5] = [SHORTEST, 4, 6, 8, 12];
const SIEVE_WORDS: usize = 512;

pub(crate) struct Literals {
    level: Level,
    literals: Vec<&'static [u8]>,
    tables: [[u8; BLOCK]; PAIRS.len()],
    /// A bit for the hash of each literal's start.
    sieve: Box<[u64; SIEVE_WORDS]>,
    /// By a hash of its first three bytes, one more than the index of a literal.
    slots: Box<[u16; SLOTS]>,
    /// For each literal, its first bytes with case folded, and a mask of as many as it has.
    heads: Vec<(u128, u128)>,
    /// For each literal, one more than the index of the next one in its slot.
    chain: Vec<u16>,
}

impl Literals {
    /// Panics if a literal is shorter than three bytes.
    pub fn new(literals: Vec<&'static [u8]>) -> Self {
        let mut slots = Box::new([0; SLOTS]);
        let chain = (1..).zip(&literals).map(|(number, literal)| {
            let start = literal
                .first_chunk()
                .expect("a literal has at least three bytes");
            std::mem::replace(&mut slots[slot(start)], number)
        });
        let chain = chain.collect();
        let mut sieve = Box::new([0; SIEVE_WORDS]);
        for literal in &literals {
            let length = STARTS.into_iter().rfind(|&length| length <= literal.len());
            let bit = sieve_bit(head(literal), length.unwrap_or(SHORTEST));
            sieve[bit / 64] |= 1 << (bit % 64);
        }
        Self {
            level: Level::new(),
            tables: tables(&literals),
            heads: literals
                .iter()
                .map(|literal| {
                    (
                        head(literal),
                        u128::MAX >> (8 * HEAD.saturating_sub(literal.len())),
                    )
                })
                .collect(),
            literals,
            sieve,
            slots,
            chain,
        }
    }

    /// Calls `hit` with the position and index of every occurrence, in order of position.
    pub fn search(&self, text: &[u8], hit: &mut dyn FnMut(usize, usize)) {
        dispatch!(self.level, simd => self.search_with(simd, text, hit));
    }

    #[inline(always)]
    fn search_with<S: Simd>(&self, simd: S, text: &[u8], hit: &mut dyn FnMut(usize, usize)) {
        let mut padded = [0; BLOCK + WINDOW];
        // Comparing is left until a batch is done, so that the tables stay in registers.
        let mut batch = [(0, 0); 32];
        let mut at = 0;
        while at < text.len() {
            let mut count = 0;
            while at < text.len() && count < batch.len() {
                let block = match text[at..].first_chunk() {
                    Some(block) => block,
                    None => {
                        padded[..text.len() - at].copy_from_slice(&text[at..]);
                        &padded
                    }
                };
                let candidates = self.candidates(simd, block);
                batch[count] = (at, candidates);
                count += usize::from(candidates != 0);
                at += BLOCK;
            }
            let count = self.sift(text, &mut batch[..count]);
            self.compare(text, &batch[..count], hit);
        }
    }

    /// Drops the blocks whose only candidate starts no literal, and says how many are left.
    /// Candidates come at random, so a branch on each would mostly be mispredicted.
    #[inline(never)]
    fn sift(&self, text: &[u8], batch: &mut [(usize, u64)]) -> usize {
        let mut kept = 0;
        for index in 0..batch.len() {
            let (block, candidates) = batch[index];
            let at = block + candidates.trailing_zeros() as usize;
            let seen = head(text.get(at..).unwrap_or_default());
            let known = STARTS.iter().fold(0, |known, &length| {
                let bit = sieve_bit(seen, length);
                known | self.sieve[bit / 64] >> (bit % 64)
            });
            let left = candidates & (candidates - (!known & 1));
            batch[kept] = (block, left);
            kept += usize::from(left != 0);
        }
        kept
    }

    #[inline(always)]
    fn candidates<S: Simd>(&self, simd: S, block: &[u8; BLOCK + WINDOW]) -> u64 {
        let mut buckets = u8x64::splat(simd, u8::MAX);
        for (table, (first, second)) in self.tables.iter().zip(PAIRS) {
            let first = u8x64::from_slice(simd, &block[first..][..BLOCK]) | 0x20;
            let second = u8x64::from_slice(simd, &block[second..][..BLOCK]) | 0x20;
            let hash = ((first << 3) + first + second) & 63;
            buckets &= u8x64::from_slice(simd, table).swizzle_dyn(hash);
        }
        buckets.simd_ne(0).to_bitmask()
    }

    #[inline(never)]
    fn compare(&self, text: &[u8], batch: &[(usize, u64)], hit: &mut dyn FnMut(usize, usize)) {
        for &(block, mut candidates) in batch {
            while candidates != 0 {
                let at = block + candidates.trailing_zeros() as usize;
                candidates &= candidates - 1;
                let rest = text.get(at..).unwrap_or_default();
                let mut number = rest
                    .first_chunk()
                    .map_or(0, |start| self.slots[slot(start)]);
                let seen = head(rest);
                while let Some(index) = usize::from(number).checked_sub(1) {
                    let (wanted, mask) = self.heads[index];
                    if (seen ^ wanted) & mask == 0 && starts_with(rest, self.literals[index]) {
                        hit(at, index);
                    }
                    number = self.chain[index];
                }
            }
        }
    }
}

/// Whether `text` starts with `prefix`, ignoring ASCII case.
#[inline]
pub(crate) fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    text.len() >= prefix.len()
        && prefix
            .iter()
            .zip(text)
            .all(|(a, b)| a == b || a.eq_ignore_ascii_case(b))
}

#[inline]
fn head(text: &[u8]) -> u128 {
    let bytes = text.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; HEAD];
        padded[..text.len()].copy_from_slice(text);
        padded
    });
    u128::from_le_bytes(bytes) | u128::from_le_bytes([0x20; HEAD])
}

#[inline(always)]
fn sieve_bit(head: u128, length: usize) -> usize {
    let start = head & u128::MAX >> (8 * (HEAD - length));
    let word = start as u64 ^ ((start >> 64) as u64).rotate_left(13);
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - (64 * SIEVE_WORDS).ilog2())) as usize
}

#[inline]
fn slot(&[a, b, c]: &[u8; SHORTEST]) -> usize {
    let folded = u32::from_le_bytes([a, b, c, 0]) | 0x0020_2020;
    (folded.wrapping_mul(0x9E37_79B1) >> (32 - SLOTS.ilog2())) as usize
}

fn tables(literals: &[&[u8]]) -> [[u8; BLOCK]; PAIRS.len()] {
    let mut windows: Vec<Vec<u8>> = literals
        .iter()
        .map(|literal| {
            literal
                .iter()
                .take(WINDOW)
                .map(|byte| byte | 0x20)
                .collect()
        })
        .collect();
    windows.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    windows.dedup();
    // Fewer tables apply to a short literal, so it shares its bucket with fewer others.
    let weight = |window: &Vec<u8>| match window.len() {
        SHORTEST => 5,
        4 => 2,
        _ => 1,
    };
    let total: usize = windows.iter().map(weight).sum();
    let mut tables = [[0; BLOCK]; PAIRS.len()];
    let mut dealt = 0;
    for window in &windows {
        let bucket = 1 << (dealt * 8 / total);
        dealt += weight(window);
        for (table, (first, second)) in tables.iter_mut().zip(PAIRS) {
            if let Some(&second) = window.get(second) {
                let hash = window[first].wrapping_mul(9).wrapping_add(second) & 63;
                table[usize::from(hash)] |= bucket;
            } else {
                table.iter_mut().for_each(|buckets| *buckets |= bucket);
            }
        }
    }
    tables
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const LITERALS: [&[u8]; 6] = [
        b"key",
        b"keyb",
        b"://",
        b"ab_ab",
        b"a long literal",
        "指令".as_bytes(),
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_occurrence_is_found_with_and_without_vectors(
            text in "(kEy|b|://|AB_|ab|a long |Literal|指令|[ -~]{0,70}){0,60}",
        ) {
            let text = text.as_bytes();
            let expected: Vec<_> = (0..text.len())
                .flat_map(|at| (0..LITERALS.len()).rev().map(move |index| (at, index)))
                .filter(|&(at, index)| starts_with(&text[at..], LITERALS[index]))
                .collect();
            for level in [Level::new(), Level::baseline()] {
                let mut hits = Vec::new();
                Literals { level, ..Literals::new(LITERALS.to_vec()) }
                    .search(text, &mut |at, index| hits.push((at, index)));
                prop_assert_eq!(&hits, &expected);
            }
        }
    }
}
