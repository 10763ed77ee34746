//! Checks a call's arguments against the tool's pinned input schema.
//!
//! The arguments are read in place, never built into a tree. A schema can make
//! pinhold fetch nothing, and cannot make it spend unbounded time on a pattern.

mod instance;
mod pattern;

use std::sync::OnceLock;

use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use pinhold_json::{Kind, Raw, Value};

use crate::cut;
use instance::{InPlace, Instance};

/// How many faults one refusal lists.
const MAX_FAULTS: usize = 5;
/// Finding every fault costs memory for each, so larger arguments get only the first.
const LIST_FAULTS_UP_TO: usize = 16 << 10;

/// The argument check of one tool. Keep it for as long as the pin stands.
pub struct ArgumentCheck {
    schema: Value,
    compiled: OnceLock<Result<Validator<InPlace>, SchemaError>>,
}

/// Why a schema cannot be used. The text may quote the schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its input schema cannot be compiled, so its arguments are not checked: {0}")]
pub struct SchemaError(String);

/// Arguments that the schema refuses, worded for the model. Values are never quoted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "The arguments do not fit the tool's input schema: {}. Correct them and call again.",
    .faults.join("; ")
)]
pub struct BadArguments {
    faults: Vec<String>,
}

impl ArgumentCheck {
    /// Takes a tool's `inputSchema`. Nothing is compiled until it is needed.
    pub fn new(schema: Value) -> Self {
        Self {
            schema,
            compiled: OnceLock::new(),
        }
    }

    /// Checks `params.arguments`; absent or `null` arguments count as `{}`.
    ///
    /// A schema that cannot be compiled lets every call pass: see [`Self::problem`].
    pub fn check(&self, arguments: Option<Raw<'_>>) -> Result<(), BadArguments> {
        let Ok(validator) = self.validator() else {
            return Ok(());
        };
        let arguments = arguments.filter(|raw| raw.kind() != Kind::Null);
        let instance = arguments.map_or(Instance::NoArguments, Instance::Raw);
        if validator.is_valid(instance) {
            return Ok(());
        }
        let faults = if arguments.is_some_and(|raw| raw.bytes().len() > LIST_FAULTS_UP_TO) {
            let first = validator.validate(instance).err();
            first.iter().map(describe).collect()
        } else {
            let all = validator.iter_errors(instance).take(MAX_FAULTS);
            all.map(|fault| describe(&fault)).collect()
        };
        Err(BadArguments { faults })
    }

    /// Compiles the schema now, and says why it cannot be used, if so.
    pub fn problem(&self) -> Option<&SchemaError> {
        self.validator().as_ref().err()
    }

    fn validator(&self) -> &Result<Validator<InPlace>, SchemaError> {
        self.compiled.get_or_init(|| compile(&self.schema))
    }
}

fn compile(schema: &Value) -> Result<Validator<InPlace>, SchemaError> {
    let mut schema = schema.to_serde();
    admit_nullable(&mut schema);
    // MCP's default dialect is 2020-12, but many servers write an older one without saying so.
    let declared = schema.as_object_mut().and_then(|map| map.remove("$schema"));
    let first = declared_draft(declared.as_ref().and_then(|uri| uri.as_str()));
    build(&schema, first).or_else(|error| {
        [Draft::Draft202012, Draft::Draft7, Draft::Draft4]
            .into_iter()
            .filter(|draft| *draft != first)
            .find_map(|draft| build(&schema, draft).ok())
            .ok_or(error)
    })
}

fn declared_draft(uri: Option<&str>) -> Draft {
    let known = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
    ];
    known
        .into_iter()
        .find(|(name, _)| uri.is_some_and(|uri| uri.contains(name)))
        .map_or(Draft::Draft202012, |(_, draft)| draft)
}

fn build(schema: &serde_json::Value, draft: Draft) -> Result<Validator<InPlace>, SchemaError> {
    // Formats and encodings are annotations: servers label loosely, and accept more than they say.
    jsonschema::options_for::<InPlace>()
        .with_draft(draft)
        .offline()
        .should_validate_formats(false)
        .without_content_encoding_support("base64")
        .without_content_media_type_support("application/json")
        .with_pattern_options(PatternOptions::regex())
        .with_keyword("pattern", |_, pattern, _| pattern::compile(pattern))
        .build(schema)
        .map_err(|error| {
            SchemaError(cut(
                &format!("{error} (at #{})", error.instance_path()),
                300,
            ))
        })
}

/// Schemas made from OpenAPI say `nullable: true` where JSON Schema lists the type `null`.
fn admit_nullable(schema: &mut serde_json::Value) {
    use serde_json::Value::{Array, Bool, Null, Object, String};
    match schema {
        Object(map) => {
            if map.get("nullable") == Some(&Bool(true))
                && let Some(kind @ String(_)) = map.get_mut("type")
                && kind != "null"
            {
                *kind = Array(vec![kind.take(), "null".into()]);
                if let Some(Array(options)) = map.get_mut("enum")
                    && !options.contains(&Null)
                {
                    options.push(Null);
                }
            }
            map.values_mut().for_each(admit_nullable);
        }
        Array(items) => items.iter_mut().for_each(admit_nullable),
        _ => {}
    }
}

fn describe(fault: &ValidationError<'_>) -> String {
    use jsonschema::error::ValidationErrorKind::{AnyOf, Enum, OneOfNotValid};
    let place = match fault.instance_path().as_str() {
        "" => "at the top level".to_owned(),
        pointer => format!("at {}", cut(pointer, 120)),
    };
    let cause = match fault.kind() {
        // "Matches none of the alternatives" gives the model nothing to correct.
        AnyOf { context } | OneOfNotValid { context } => {
            let each = context.iter().filter_map(|faults| faults.first());
            let each: Vec<String> = each.take(MAX_FAULTS).map(describe).collect();
            format!("no alternative fits ({})", each.join(", or "))
        }
        Enum { options } => format!("the value must be one of {options}"),
        _ => fault.masked_with("the value").to_string(),
    };
    format!("{place}, {}", cut(&cause, 600))
}
