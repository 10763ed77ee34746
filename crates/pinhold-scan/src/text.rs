//! Reading a text as sentences of concepts.
//!
//! A text is cut into sentences of bounded length, each sentence into stemmed words, and the words
//! are looked up in the lexicon. Rules see only the resulting [`Sentence`], so one rule serves every
//! wording and language that the lexicon knows, and its cost per sentence is bounded.

pub mod concept;
mod lexicon;
mod literal;
mod sentence;
mod split;
mod trie;
mod words;

pub use sentence::{Hit, Sentence};
pub use split::sentences;
