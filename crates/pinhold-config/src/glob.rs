//! Patterns for names. They need no compiling, which keeps them off the start-up path.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A name in which `*` stands for any text and `?` for any one character.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Glob(String);

impl Glob {
    pub fn new(pattern: impl Into<String>) -> Self {
        Self(pattern.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it matches one name only.
    pub fn is_exact(&self) -> bool {
        !self.0.contains(['*', '?'])
    }

    pub fn matches(&self, name: &str) -> bool {
        let (mut pattern, mut rest) = (self.0.chars(), name.chars());
        // Only the latest `*` ever has to take more text, so there is no exponential search.
        let mut retry = None;
        loop {
            match pattern.next() {
                Some('*') => retry = Some((pattern.clone(), rest.clone())),
                wanted => match (wanted, rest.next()) {
                    (None, None) => return true,
                    (Some(wanted), Some(found)) if wanted == found || wanted == '?' => {}
                    _ => {
                        let Some((after_star, from)) = &mut retry else {
                            return false;
                        };
                        if from.next().is_none() {
                            return false;
                        }
                        (pattern, rest) = (after_star.clone(), from.clone());
                    }
                },
            }
        }
    }
}

/// `*`, which matches every name.
impl Default for Glob {
    fn default() -> Self {
        Self::new("*")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_whole_names() {
        for (pattern, name, expected) in [
            ("get_user", "get_user", true),
            ("get_user", "get_userr", false),
            ("get_*", "get_", true),
            ("*_file", "read_file_file", true),
            ("*_file", "read_files", false),
            ("a*b*c", "a/b.bc", true),
            ("caf?", "café", true),
            ("caf?", "caf", false),
            ("*", "", true),
        ] {
            assert_eq!(
                Glob::new(pattern).matches(name),
                expected,
                "{pattern} {name}"
            );
        }
    }
}
