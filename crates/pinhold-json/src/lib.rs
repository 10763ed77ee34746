//! Strict JSON: checked once, then read in place.
//!
//! A gateway judges a message and forwards its bytes, so every reader of those bytes must find
//! the value that was judged. [`Doc::parse`] therefore refuses whatever parsers disagree on:
//! invalid UTF-8, anything beyond RFC 8259, repeated keys and deep nesting. [`Raw`] then reads
//! the checked bytes without building a tree, and [`Value`] is the tree for those who need one.
//!
//! ```
//! use pinhold_json::Doc;
//!
//! let doc = Doc::parse(r#"{"b": 1.50, "a": ["x"]}"#.into(), 64)?;
//! assert_eq!(doc.root().get("b").unwrap().bytes(), b"1.50");
//!
//! let mut canonical = Vec::new();
//! doc.root().write_canonical(&mut canonical);
//! assert_eq!(canonical, br#"{"a":["x"],"b":1.5}"#);
//! # Ok::<(), pinhold_json::Error>(())
//! ```

mod canonical;
mod doc;
mod error;
mod interop;
mod keys;
mod number;
mod object;
mod parse;
pub mod pointer;
mod raw;
mod string_end;
mod text;
mod value;
mod write;

pub use doc::{DEFAULT_DEPTH, Doc, MAX_DEPTH, Span};
pub use error::{Cause, Error};
pub use keys::same_when_folded;
pub use number::Number;
pub use object::Object;
pub use raw::{Kind, Raw};
pub use text::{hex4, push_char, unescape, unescape_bytes, write_string};
pub use value::Value;
