//! Undoing disguises, so that the rules read what the model would understand.
//!
//! Each part also reports the disguise itself, since honest definitions have no use for one.

mod characters;
pub mod encoded;
pub mod layout;

pub use characters::Plain;
