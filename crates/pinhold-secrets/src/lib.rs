//! Recognises and masks credentials, without I/O.
//!
//! A credential is recognised by its issuer's format (`ghp_…`) or by its context: the password
//! in a URL, or the value of a field, variable, option or column with a secret's name. Text is
//! read the same way under any number of JSON escaping layers, so a whole message can be searched as it
//! came off the wire. Time is linear in the length of the text.
//!
//! ```
//! let masked = pinhold_secrets::mask("postgres://app:tr0ub4dor-9@db/main");
//! assert_eq!(masked, "postgres://app:[masked]@db/main");
//! ```

mod bytes;
mod context;
mod escapes;
mod finder;
mod formats;
mod found;
mod generated;
mod literals;
mod mask;
mod names;
mod settings;
mod tables;
mod urls;
mod values;

pub use escapes::reveal;
pub use finder::{Finder, Hit, find};
pub use found::{Found, MIN_LENGTH};
pub use mask::{MASK, mask, mask_args, mask_json, mask_named, mask_value};
pub use settings::{find_in_args, find_named};
pub use values::could_hold;
