//! Finds the long runs of one class of bytes, 64 bytes at a step.
//!
//! A credential, plain or encoded, is such a run, and most of an honest text is not.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64};

const BLOCK: usize = 64;

/// A set of ASCII bytes, without NUL: for each low half of a byte, a bit for each high half.
#[derive(Clone, Copy)]
pub(crate) struct Class([u8; 16]);

impl Class {
    pub const GRAPHIC: Self = Self::NONE.and_range(b'!', b'~');
    pub const TEXT: Self = Self::GRAPHIC.and(b" \t\n\x0C\r");
    pub const NONE: Self = Self([0; 16]);

    pub const fn and(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0[(*byte & 15) as usize] |= 1 << (*byte >> 4);
            bytes = rest;
        }
        self
    }

    const fn and_range(self, first: u8, last: u8) -> Self {
        match first <= last {
            true => self.and(&[first]).and_range(first + 1, last),
            false => self,
        }
    }

    /// Gives `found` each whole run of at least `shortest` bytes, in order.
    pub fn runs(&self, text: &[u8], shortest: usize, found: &mut dyn FnMut(Range<usize>)) {
        if text.len() >= shortest {
            dispatch!(Level::new(), simd => self.runs_with(simd, text, shortest.max(1), found));
        }
    }

    #[inline(always)]
    fn runs_with<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        shortest: usize,
        found: &mut dyn FnMut(Range<usize>),
    ) {
        let by_low = u8x64::block_splat(u8x16::from_slice(simd, &self.0));
        let bits = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];
        let by_high = u8x64::block_splat(u8x16::from_slice(simd, &bits));
        let shifts = shifts(shortest.min(BLOCK));
        let (blocks, rest) = text.as_chunks::<BLOCK>();
        // Its padding ends the last run.
        let mut last = [0; BLOCK];
        last[..rest.len()].copy_from_slice(rest);

        // Where the run that reaches the present block starts.
        let mut start = 0;
        for index in 0..=blocks.len() {
            let bytes = u8x64::from_slice(simd, blocks.get(index).unwrap_or(&last));
            let low = by_low.swizzle_dyn_within_blocks(bytes & 15);
            let high = by_high.swizzle_dyn_within_blocks(bytes >> 4);
            let members = (low & high).simd_ne(0).to_bitmask();
            if members == u64::MAX {
                continue;
            }
            let at = index * BLOCK;
            let end = at + members.trailing_ones() as usize;
            if end - start >= shortest {
                found(start..end);
            }
            let open = members.leading_ones();
            start = at + BLOCK - open as usize;
            let inner = members & (members + 1) & (u64::MAX >> open);
            // What is left of a run begins where the run does.
            let long = shifts.iter().fold(inner, |left, by| left & left >> by);
            let mut starts = long & !(long << 1);
            while starts != 0 {
                let first = starts.trailing_zeros() as usize;
                found(at + first..at + first + (inner >> first).trailing_ones() as usize);
                starts &= starts - 1;
            }
        }
    }
}

/// The steps that wear `length - 1` bits off each run of a mask.
fn shifts(length: usize) -> [u32; 6] {
    let mut covered = 1;
    std::array::from_fn(|_| {
        let step = covered.min(length - covered);
        covered += step;
        step as u32
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_long_run_is_found_whole(
            text in "([!-~]{0,9}|[!-~]{0,150}|[ \0\n\x7Fé]){0,24}",
            shortest in 1..80usize,
        ) {
            let text = text.as_bytes();
            let words = text.split(|byte| !byte.is_ascii_graphic());
            let expected: Vec<_> = words.filter(|word| word.len() >= shortest).collect();
            let mut runs = Vec::new();
            Class::GRAPHIC.runs(text, shortest, &mut |run| runs.push(&text[run]));
            prop_assert_eq!(runs, expected);
        }
    }
}
