//! The layout of the lexicon's table, shared by `build.rs`, which writes it, and its reader.
//!
//! The table is a trie of words, kept as an open-addressed hash table with a slot for each phrase
//! and for each start of one. A slot holds 48 bits of the phrase's hash and no text. An input that
//! collides with an entry gains no more than it would by spelling the entry out.

/// The hash of a phrase so far (FNV-1a).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u64);

/// What a slot says about its phrase.
pub struct Node {
    /// The index of the entries that end here.
    pub entries: usize,
    /// Whether a longer phrase begins so.
    pub continues: bool,
}

impl Key {
    pub const ENGLISH: Self = Self(0xcbf2_9ce4_8422_2325);
    pub const FOREIGN: Self = Self(0x8422_2325_cbf2_9ce4);

    pub fn then(self, byte: u8) -> Self {
        Self((self.0 ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
    }

    /// Closes a word, or with `partial` the first letters of one.
    pub fn end_word(self, partial: bool) -> Self {
        self.then(if partial { b'*' } else { b' ' })
    }

    /// The slots where this key may be, in order. `count` is a power of two.
    pub fn slots(self, count: usize) -> impl Iterator<Item = usize> {
        let first = (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        (first..first + count).map(move |slot| slot & (count - 1))
    }

    #[allow(dead_code, reason = "only build.rs writes slots")]
    pub fn pack(self, node: Node) -> u64 {
        self.0 << 16 | (node.entries as u64) << 1 | u64::from(node.continues)
    }

    /// The node in a slot, if it is this key's.
    pub fn unpack(self, slot: u64) -> Option<Node> {
        (slot >> 16 << 16 == self.0 << 16).then_some(Node {
            entries: usize::from(slot as u16 >> 1),
            continues: slot & 1 == 1,
        })
    }
}
