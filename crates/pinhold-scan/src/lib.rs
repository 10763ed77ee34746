//! pinhold's scanner for poisoned definitions and results.
//!
//! It does no I/O, and takes time in proportion to its input. It is a heuristic that helps a
//! reviewer: a clean scan proves nothing.

mod context;
mod disguise;
mod finding;
pub mod results;
mod rules;
mod scanner;
mod settings;
mod text;

pub use context::Context;
pub use finding::{Finding, Severity};
pub use rules::{RULES, Rule, rule};
pub use scanner::Scanner;
pub use settings::{Exception, Pattern, PatternError};
