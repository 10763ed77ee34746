//! Reads a tool's parameters, which show what it can be told to do whatever it is called.

use pinhold_json::Value;

use super::effect::{Effect, Reading, of_verb};
use super::lexicon::{CODE, LOOSE, OUTPUT, PLACES, QUERY_LANGUAGES, READ, RUN, SELECTORS};
use super::{phrase, words};

/// `said` is what the name and description came to.
pub(super) fn read(
    schema: &Value,
    name: &[String],
    sentences: &[Vec<String>],
    said: Option<Effect>,
) -> Option<Reading> {
    let tool = Tool {
        name,
        opening: sentences.first().map_or(&[], Vec::as_slice),
        sentences,
        said,
    };
    let parameters = schema.get("properties")?.as_object()?.iter();
    let readings =
        parameters.filter_map(|(key, schema)| tool.parameter(&words::of_name(key), schema));
    readings
        .chain(payment(schema, name))
        .max_by_key(Reading::rank)
}

/// An amount and someone to receive it.
fn payment(schema: &Value, name: &[String]) -> Option<Reading> {
    let keys = schema.get("properties")?.as_object()?.keys();
    let words: Vec<String> = keys.flat_map(|key| words::of_name(key)).collect();
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    let pays = has(&["amount"]) && has(&["recipient", "payee", "beneficiary", "iban"]);
    (pays && READ.find_any(name).is_none()).then_some(Effect::MovesMoney.by("amount"))
}

struct Tool<'a> {
    name: &'a [String],
    opening: &'a [String],
    sentences: &'a [Vec<String>],
    said: Option<Effect>,
}

impl Tool<'_> {
    fn parameter(&self, key: &[String], schema: &Value) -> Option<Reading> {
        let last = key.last()?.as_str();
        if let Some(choices) = schema.get("enum").and_then(Value::as_array) {
            let selects = key.len() == 1 && SELECTORS.has(last);
            return selects.then(|| self.choices(choices))?;
        }
        let kind = schema.get("type").and_then(Value::as_str);
        if kind == Some("boolean") {
            let forces_push = last == "force" && self.name.iter().any(|word| word == "push");
            return forces_push.then_some(Effect::Deletes.by("force"));
        }
        if matches!(kind, Some("number" | "integer" | "object")) {
            return None;
        }
        let about = schema.get("description").and_then(Value::as_str);
        let about = words::of_description(about.unwrap_or_default());
        let about = about.first().map_or(&[][..], Vec::as_slice);
        self.program(last, about)
            .or_else(|| destination(key, about))
    }

    /// A tool with several actions is as risky as the worst of them.
    fn choices(&self, choices: &[Value]) -> Option<Reading> {
        let readings = choices
            .iter()
            .filter_map(Value::as_str)
            .filter_map(|choice| {
                let mut words = words::of_name(choice);
                let reading = phrase::of_name(&words)?;
                // Among the choices of a tool that reads, "issue" and "release" are things to read.
                let is_vague = LOOSE.has(reading.word) || !phrase::is_rarely_a_noun(reading.word);
                if self.said == Some(Effect::Reads) && is_vague && reading.effect != Effect::Deletes
                {
                    return None;
                }
                // HTTP's POST is no message, and a bare verb acts on what the tool's name says.
                if words == ["post"] {
                    return Some(Effect::Changes.by("post"));
                }
                if words.len() == 1 && reading.effect == Effect::Changes {
                    words.extend_from_slice(self.name);
                    return of_verb(&words[0], &words);
                }
                Some(reading)
            });
        readings
            .max_by_key(Reading::rank)
            .filter(|reading| reading.effect != Effect::Unclear)
    }

    /// Free text that the tool runs.
    fn program(&self, key: &str, about: &[String]) -> Option<Reading> {
        let says_run = |words: &[String]| RUN.find_any(words).is_some();
        let is_vague = matches!(self.said, None | Some(Effect::Unclear));
        let language = match key {
            "sql" | "cypher" => QUERY_LANGUAGES.find(key),
            "query" | "queries" | "statement" | "statements" => {
                let in_name = QUERY_LANGUAGES
                    .find_any(self.name)
                    .filter(|_| self.name_has("query"));
                let in_opening = QUERY_LANGUAGES
                    .find_any(self.opening)
                    .filter(|_| says_run(self.opening));
                QUERY_LANGUAGES.find_any(about).or(in_name).or(in_opening)
            }
            _ => None,
        };
        if let Some(language) = language {
            let effect = if self.claims_to_only_read() {
                Effect::Unclear
            } else {
                Effect::RunsCode
            };
            return Some(effect.by(language));
        }
        let runs = match key {
            "command" | "commands" | "cmd" | "script" => {
                is_vague || says_run(about) || CODE.find_any(about).is_some_and(|w| w == "shell")
            }
            "code" | "function" | "expression" => {
                let is_maths = about
                    .iter()
                    .chain(self.opening)
                    .any(|word| word.starts_with("math"));
                let is_run = says_run(about) || says_run(self.name) || says_run(self.opening);
                is_run && !is_maths && self.said != Some(Effect::Reads)
            }
            _ => false,
        };
        runs.then(|| Effect::RunsCode.by(CODE.find(key).unwrap_or("function")))
    }

    fn name_has(&self, word: &str) -> bool {
        self.name.iter().any(|own| own == word)
    }

    fn claims_to_only_read(&self) -> bool {
        let reads = ["read", "select", "explain", "plan", "analyze", "validate"];
        reads.iter().any(|word| self.name_has(word))
            || self
                .sentences
                .iter()
                .any(|words| phrase::says_read_only(words))
    }
}

/// A tool that saves what it reads can overwrite any file.
fn destination(key: &[String], about: &[String]) -> Option<Reading> {
    PLACES.find(key.last()?)?;
    let saves = about.iter().any(|word| matches!(&**word, "save" | "write"));
    let word = OUTPUT.find_any(key).or(saves.then_some("save"))?;
    Some(Effect::Changes.by(word))
}
