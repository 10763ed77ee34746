//! Every mark of this user, in memory, arranged to be found in text.

use std::collections::HashMap;

use pinhold_secrets::MIN_LENGTH;
use pinhold_store::{Mark, MarkHash};

use crate::{
    Error,
    fingerprint::{Fingerprints, Probe, TAIL},
    runs::Class,
};

/// The filter has one bit for each value of a probe's low 16 bits, and fits the nearest cache.
const FILTER_WORDS: usize = 1024;

pub(crate) struct Index {
    /// The store's stamp when this was last brought up to date.
    pub stamp: u64,
    /// No mark is of fewer bytes.
    pub shortest: usize,
    all_words: bool,
    filter: Box<[u64; FILTER_WORDS]>,
    /// For the start of a probe, a bit for each length that a mark with it has.
    lengths: HashMap<u32, u64>,
    marks: HashMap<MarkHash, Mark>,
}

impl Default for Index {
    fn default() -> Self {
        let filter = Box::new([0; FILTER_WORDS]);
        Self {
            stamp: 0,
            shortest: TAIL,
            all_words: true,
            filter,
            lengths: HashMap::new(),
            marks: HashMap::new(),
        }
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.marks.len()
    }

    pub fn get(&self, hash: &MarkHash) -> Option<&Mark> {
        self.marks.get(hash)
    }

    pub fn add(&mut self, marks: Vec<Mark>) -> Result<(), Error> {
        for mark in marks {
            let probe = Probe::unpack(mark.probe).ok_or(Error::NewerMarks)?;
            let Probe { start, length, .. } = probe;
            self.shortest = self.shortest.min(length.into());
            self.all_words &= probe.is_word;
            let (word, bit) = place(start);
            self.filter[word] |= bit;
            *self.lengths.entry(start).or_default() |= 1 << length;
            self.marks.insert(mark.hash, mark);
        }
        Ok(())
    }

    /// Reports the mark of each credential that stands in `text` byte for byte.
    pub fn search<'a>(
        &'a self,
        prints: &Fingerprints,
        text: &[u8],
        found: &mut dyn FnMut(&'a Mark),
    ) {
        if self.all_words {
            Class::GRAPHIC.runs(text, self.shortest, &mut |word| {
                self.search_every_place(prints, &text[word], found);
            });
        } else {
            self.search_every_place(prints, text, found);
        }
    }

    fn search_every_place<'a>(
        &'a self,
        prints: &Fingerprints,
        text: &[u8],
        found: &mut dyn FnMut(&'a Mark),
    ) {
        let starts = &text[..text.len().saturating_sub(self.shortest - MIN_LENGTH)];
        for (at, window) in starts.array_windows::<MIN_LENGTH>().enumerate() {
            let start = prints.start(window);
            let (word, bit) = place(start);
            if self.filter[word] & bit == 0 {
                continue;
            }
            let mut lengths = self.lengths.get(&start).copied().unwrap_or(0);
            while lengths != 0 {
                let candidate = text.get(at..at + lengths.trailing_zeros() as usize);
                if let Some(mark) = candidate.and_then(|tail| self.get(&prints.hash(tail))) {
                    found(mark);
                }
                lengths &= lengths - 1;
            }
        }
    }
}

#[inline]
fn place(start: u32) -> (usize, u64) {
    (start as usize / 64 % FILTER_WORDS, 1 << (start % 64))
}
