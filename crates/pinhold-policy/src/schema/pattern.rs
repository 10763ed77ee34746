//! The `pattern` keyword, with a bound on its work.
//!
//! Most patterns run on a linear-time engine. Look-around and back-references,
//! which zod's `email()` and others use, need backtracking. Each step of that can
//! scan the whole text, so a long text is allowed few steps.

use jsonschema::error::ValidationErrorKind;
use jsonschema::json::Node;
use jsonschema::{Keyword, PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

use super::instance::{InPlace, Instance};

const SHORT_TEXT: usize = 2048;
const STEPS_ON_SHORT_TEXT: usize = 50_000;
const STEPS_ON_LONG_TEXT: usize = 64;

struct Pattern {
    engine: Validator<InPlace>,
    /// Present when the pattern backtracks.
    for_long_text: Option<Validator<InPlace>>,
}

type Compiled = Box<dyn for<'i> Keyword<'i, InPlace>>;

pub(super) fn compile(pattern: &Value) -> Result<Compiled, ValidationError<'static>> {
    let schema = json!({ "pattern": pattern });
    let options = jsonschema::options_for::<InPlace>;
    let linear = options().with_pattern_options(PatternOptions::regex());
    if let Ok(engine) = linear.build(&schema) {
        return Ok(Box::new(Pattern {
            engine,
            for_long_text: None,
        }));
    }
    let backtracking = |steps| {
        options()
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(steps))
            .build(&schema)
    };
    Ok(Box::new(Pattern {
        engine: backtracking(STEPS_ON_SHORT_TEXT)?,
        for_long_text: Some(backtracking(STEPS_ON_LONG_TEXT)?),
    }))
}

impl Pattern {
    fn engine_for(&self, instance: Instance<'_>) -> &Validator<InPlace> {
        match &self.for_long_text {
            Some(engine) if instance.as_string().is_some_and(|s| s.len() > SHORT_TEXT) => engine,
            _ => &self.engine,
        }
    }
}

impl<'i> Keyword<'i, InPlace> for Pattern {
    fn validate(&self, instance: Instance<'i>) -> Result<(), ValidationError<'i>> {
        let outcome = self.engine_for(instance).validate(instance);
        outcome.map_err(|fault| match fault.kind() {
            ValidationErrorKind::Pattern { pattern } => {
                ValidationError::custom(format!("the value does not match the pattern {pattern}"))
            }
            _ => ValidationError::custom(
                "the value takes too long to check against its pattern; shorten it",
            ),
        })
    }

    fn is_valid(&self, instance: Instance<'i>) -> bool {
        self.engine_for(instance).is_valid(instance)
    }
}
