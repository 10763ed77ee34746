//! Finds keys of one object that some reader would take for the same key.

use std::{borrow::Cow, collections::HashMap};

use crate::{Kind, Raw, doc::Node, text::unescape};

/// Up to this many keys, comparing every pair is quicker than hashing them.
const FEW: usize = 16;

/// A key of `object` that repeats an earlier one.
///
/// Lone surrogates all count as U+FFFD here, because that is how Go's decoder reads them.
#[inline]
pub(crate) fn duplicate(text: &[u8], nodes: &[Node], object: u32) -> Option<Node> {
    twins(text, nodes, object, false).map(|(_, second)| nodes[second as usize])
}

impl<'a> Raw<'a> {
    /// Two keys of this object that differ only by case, such as `name` and `Name`.
    ///
    /// Go's decoder fills a struct's field from either and keeps the last, so a server written
    /// in Go may act on another value than the one that [`get`](Self::get) finds.
    pub fn case_twins(self) -> Option<(Raw<'a>, Raw<'a>)> {
        if self.kind() != Kind::Object {
            return None;
        }
        let (first, second) = twins(self.doc.bytes(), &self.doc.nodes, self.index, true)?;
        Some((Raw::new(self.doc, first), Raw::new(self.doc, second)))
    }
}

/// Whether a decoder that ignores case takes `a` and `b` for one key. Beyond ASCII, that joins
/// `ſ` with `s` and the Kelvin sign with `k`.
pub fn same_when_folded(a: &str, b: &str) -> bool {
    a.chars().map(fold).eq(b.chars().map(fold))
}

fn fold(c: char) -> char {
    fn single(mut mapped: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if mapped.len() == 1 {
            mapped.next()
        } else {
            None
        }
    }
    if c.is_ascii() {
        return c.to_ascii_lowercase();
    }
    let upper = single(c.to_uppercase()).unwrap_or(c);
    single(upper.to_lowercase()).unwrap_or(upper)
}

#[inline(always)]
fn twins(text: &[u8], nodes: &[Node], object: u32, folded: bool) -> Option<(u32, u32)> {
    let mut seen = [0; FEW];
    // A bit for each key's length and last letter. Most keys are told apart by that alone.
    let mut shapes = 0_u64;
    for (count, index) in keys(nodes, object).enumerate() {
        let node = nodes[index as usize];
        let key = node.contents(text);
        if count == FEW || node.escaped || (folded && !key.is_ascii()) {
            return hashed_twins(text, nodes, object, folded);
        }
        let last = usize::from(text[node.end as usize - 2] | 0x20);
        let shape = 1 << ((last + 11 * key.len()) % 64);
        let alike = if shapes & shape == 0 { 0 } else { count };
        shapes |= shape;
        for &earlier in &seen[..alike] {
            let other = nodes[earlier as usize];
            if other.end - other.start == node.end - node.start {
                let other = other.contents(text);
                if other.eq_ignore_ascii_case(key) && (folded || other == key) {
                    return Some((earlier, index));
                }
            }
        }
        seen[count] = index;
    }
    None
}

#[inline(never)]
fn hashed_twins(text: &[u8], nodes: &[Node], object: u32, folded: bool) -> Option<(u32, u32)> {
    let mut seen = HashMap::with_capacity(keys(nodes, object).count());
    keys(nodes, object).find_map(|index| {
        let mut key = unescape(nodes[index as usize].contents(text));
        if folded {
            key = Cow::Owned(key.chars().map(fold).collect());
        }
        seen.insert(key, index).map(|earlier| (earlier, index))
    })
}

/// The nodes of an object's keys.
#[inline(always)]
fn keys(nodes: &[Node], object: u32) -> impl Iterator<Item = u32> {
    let (mut key, end) = (object + 1, nodes[object as usize].next);
    std::iter::from_fn(move || {
        (key < end).then(|| {
            let next = nodes[key as usize + 1].next;
            std::mem::replace(&mut key, next)
        })
    })
}
