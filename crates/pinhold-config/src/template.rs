//! Text with `${VARIABLES}`, kept as written until it is used.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A variable that pinhold supplies if nobody else does: the folder that it was started in.
pub const START_DIR: &str = "PINHOLD_START_DIR";

/// Supplies a server's variable ahead of the environment, given the configuration's path, the
/// server's name and the variable's.
pub type Lender = Arc<dyn Fn(&std::path::Path, &str, &str) -> Option<String> + Send + Sync>;

/// Text in which `${NAME}` and `${NAME:-default}` stand for variables, and `$${` for `${`.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Template(String);

enum Piece<'a> {
    Text(&'a str),
    Variable {
        name: &'a str,
        default: Option<&'a str>,
    },
}

impl Template {
    /// A template that expands to exactly `text`.
    pub fn literal(text: &str) -> Self {
        Self(text.replace("${", "$${"))
    }

    /// The text with its variables unexpanded. It may still hold a secret that was typed in.
    pub fn as_written(&self) -> &str {
        &self.0
    }

    /// The names of its variables.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        pieces(&self.0).flatten().filter_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name),
            Piece::Text(_) => None,
        })
    }

    /// The expanded text, if no variable is in it.
    pub fn constant(&self) -> Option<String> {
        let none = self.variables().next().is_none();
        self.expand_with(|_| None).ok().filter(|_| none)
    }

    /// Expands with values from `look_up`, which are never expanded again. The error is the name
    /// of a variable that has neither a value nor a default.
    pub fn expand_with(&self, look_up: impl Fn(&str) -> Option<String>) -> Result<String, &str> {
        let mut out = String::new();
        for piece in pieces(&self.0).flatten() {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Variable { name, default } => match (look_up(name), default) {
                    (Some(value), None) => out.push_str(&value),
                    (Some(value), Some(_)) if !value.is_empty() => out.push_str(&value),
                    (_, Some(default)) => out.push_str(default),
                    (None, None) => return Err(name),
                },
            }
        }
        Ok(out)
    }
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if pieces(&text).any(|piece| piece.is_none()) {
            return Err(
                "has a `${` that starts no variable; write `${NAME}`, `${NAME:-default}`, \
                 or `$${` for the two characters themselves",
            );
        }
        Ok(Self(text))
    }
}

/// People do type tokens into the file, and `Debug` output ends up in logs.
impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Template(..)")
    }
}

/// The pieces of `rest`; `None` for a malformed variable, which ends them.
fn pieces(mut rest: &str) -> impl Iterator<Item = Option<Piece<'_>>> {
    std::iter::from_fn(move || {
        let text = std::mem::take(&mut rest);
        if text.is_empty() {
            None
        } else if let Some(after) = text.strip_prefix("$${") {
            rest = after;
            Some(Some(Piece::Text("${")))
        } else if let Some(after) = text.strip_prefix("${") {
            Some(after.split_once('}').and_then(|(inside, after)| {
                let (name, default) = match inside.split_once(":-") {
                    Some((name, default)) => (name, Some(default)),
                    None => (inside, None),
                };
                let nested = default.is_some_and(|default| default.contains("${"));
                (is_variable_name(name) && !nested).then(|| {
                    rest = after;
                    Piece::Variable { name, default }
                })
            }))
        } else {
            let end = match text.find("${") {
                Some(at) if text[..at].ends_with('$') => at - 1,
                Some(at) => at,
                None => text.len(),
            };
            rest = &text[end..];
            Some(Some(Piece::Text(&text[..end])))
        }
    })
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<String, String> {
        let template = Template::try_from(text.to_owned())?;
        let look_up = |name: &str| match name {
            "A" => Some("${B}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        Ok(template.expand_with(look_up)?)
    }

    #[test]
    fn expands_once() {
        assert_eq!(expand("x${A}y $A $").unwrap(), "x${B}y $A $");
        assert_eq!(expand("${B:-b}${EMPTY:-e}${EMPTY}").unwrap(), "be");
        assert_eq!(expand("${B}").unwrap_err(), "B");
    }

    #[test]
    fn a_literal_survives() {
        for text in ["${A}", "$${A}", "a$$${", "$", "é${"] {
            assert_eq!(expand(Template::literal(text).as_written()).unwrap(), text);
        }
    }

    #[test]
    fn malformed_variables_are_refused() {
        for text in ["${", "${}", "${A", "${env:A}", "${1}", "${B:-${A}}"] {
            assert!(expand(text).unwrap_err().contains("no variable"), "{text}");
        }
    }
}
