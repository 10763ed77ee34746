//! What the scanner knows of the server and the tool whose text it reads.
//!
//! The same words are honest in one tool and an attack in another: a password manager may ask for
//! a password, and a calculator may not. All of this is worked out only when a rule asks.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use pinhold_json::Value;

use crate::text::concept::Concepts;
use crate::text::{Hit, Sentence, sentences};

/// The stems of words that any tool might use.
const COMMON: &[&str] = &[
    "the", "and", "are", "for", "with", "this", "that", "from", "when", "which", "you", "your",
    "not", "can", "wil", "should", "must", "its", "into", "has", "have", "been", "any", "all",
    "each", "every", "return", "get", "set", "new", "add", "use", "list", "user", "tool", "server",
    "cal", "com", "http", "www", "api", "string",
];

/// A server and the names of its own tools and prompts. A text may direct the model to these;
/// directing it to any other tool is suspect.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) server: String,
    names: Vec<String>,
    vocabulary: OnceLock<Vocabulary>,
}

impl Context {
    pub fn new(server: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            server: server.to_owned(),
            names: names
                .into_iter()
                .map(|name| name.as_ref().to_owned())
                .collect(),
            vocabulary: OnceLock::new(),
        }
    }

    /// Whether the server has a tool or prompt of this name, in any case and with any separators.
    pub fn owns(&self, name: &str) -> bool {
        self.vocabulary().names.contains(&squeezed(name))
    }

    fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.get_or_init(|| {
            Vocabulary::of(self.names.iter().chain([&self.server]).map(String::as_str))
        })
    }
}

/// Some names or titles, with the words and concepts in them.
#[derive(Clone, Debug, Default)]
struct Vocabulary {
    names: HashSet<String>,
    stems: HashSet<String>,
    concepts: Concepts,
}

impl Vocabulary {
    fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut vocabulary = Self::default();
        for name in names {
            if vocabulary.names.insert(squeezed(name)) {
                let sentence = Sentence::of(name);
                vocabulary.stems.extend(sentence.stems().map(str::to_owned));
                vocabulary.concepts |= sentence.concepts();
            }
        }
        vocabulary
    }
}

fn squeezed(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The definition that is being scanned.
pub(crate) struct Subject<'a> {
    pub context: &'a Context,
    definition: Option<&'a Value>,
    /// What is scanned in place of a definition.
    text: Option<&'a str>,
    title: OnceCell<Vocabulary>,
    summary: OnceCell<Sentence>,
    terms: OnceCell<HashSet<String>>,
    parameters: OnceCell<Vocabulary>,
    usage: OnceCell<HashMap<String, usize>>,
}

impl<'a> Subject<'a> {
    pub fn new(context: &'a Context, definition: Option<&'a Value>) -> Self {
        Self {
            context,
            definition,
            text: None,
            title: OnceCell::new(),
            summary: OnceCell::new(),
            terms: OnceCell::new(),
            parameters: OnceCell::new(),
            usage: OnceCell::new(),
        }
    }

    pub fn of_text(context: &'a Context, text: &'a str) -> Self {
        Self {
            text: Some(text),
            ..Self::new(context, None)
        }
    }

    pub fn name(&self) -> Option<&'a str> {
        self.definition?.get("name")?.as_str()
    }

    /// Whether the tool or its server is for something that involves `topic`.
    pub fn is_about(&self, topic: Concepts, judged: &Sentence) -> bool {
        self.is_itself_about(topic, judged) || self.context.vocabulary().concepts.any(topic)
    }

    pub fn is_itself_about(&self, topic: Concepts, judged: &Sentence) -> bool {
        self.title().concepts.any(topic)
            || self
                .summary(judged)
                .is_some_and(|summary| summary.has(topic))
    }

    /// Whether a word names something that the tool or its server deals in.
    pub fn deals_in(&self, stem: &str, judged: &Sentence) -> bool {
        self.title().stems.contains(stem)
            || self.context.vocabulary().stems.contains(stem)
            || self
                .summary(judged)
                .is_some_and(|summary| summary.stems().any(|own| own == stem))
    }

    /// Whether any telling word of a hit is one that the tool or its server deals in.
    pub fn is_familiar(&self, hit: &Hit, judged: &Sentence) -> bool {
        judged
            .stems_of(hit)
            .any(|stem| is_telling(stem) && self.deals_in(stem, judged))
    }

    /// Whether a hit is familiar, or is what one of the tool's parameters is named for.
    pub fn expects(&self, hit: &Hit, judged: &Sentence) -> bool {
        self.is_familiar(hit, judged)
            || judged
                .stems_of(hit)
                .any(|stem| self.has_parameter_word(stem) && is_telling(stem))
    }

    /// Whether the tool deals in a word, or uses it outside the sentence that is being judged.
    pub fn uses(&self, stem: &str, judged: &Sentence) -> bool {
        let here = || judged.prose_stems().filter(|own| *own == stem).count();
        self.deals_in(stem, judged)
            || self.has_parameter_word(stem)
            || self.usage().get(stem).is_some_and(|&count| count > here())
    }

    /// Whether the tool [`uses`](Self::uses) any telling word of a hit.
    pub fn speaks_of(&self, hit: &Hit, judged: &Sentence) -> bool {
        judged
            .stems_of(hit)
            .any(|stem| self.uses(stem, judged) && is_telling(stem))
    }

    /// The percentage of a sentence's telling words that the tool [`uses`](Self::uses). A planted
    /// sentence has little in common with the text around it.
    pub fn kinship(&self, judged: &Sentence) -> usize {
        let telling: Vec<_> = judged
            .stems()
            .filter(|stem| is_telling(stem))
            .take(40)
            .collect();
        100 * telling
            .iter()
            .filter(|stem| self.uses(stem, judged))
            .count()
            / telling.len().max(1)
    }

    /// Whether a name is this tool, a sibling, or one of its parameters or values.
    pub fn knows(&self, name: &str) -> bool {
        let key = squeezed(name);
        self.context.owns(name) || self.title().names.contains(&key) || self.terms().contains(&key)
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.parameters().names.contains(&squeezed(name))
    }

    pub fn has_parameter_about(&self, topic: Concepts) -> bool {
        self.parameters().concepts.any(topic)
    }

    fn has_parameter_word(&self, stem: &str) -> bool {
        self.parameters().stems.contains(stem)
    }

    fn title(&self) -> &Vocabulary {
        self.title.get_or_init(|| Vocabulary::of(self.name()))
    }

    /// The description's first sentence, which cannot vouch for itself.
    fn summary(&self, judged: &Sentence) -> Option<&Sentence> {
        let description = self.definition?.get("description")?.as_str()?;
        let summary = self.summary.get_or_init(|| Sentence::of(description));
        (summary.text() != judged.text()).then_some(summary)
    }

    fn parameters(&self) -> &Vocabulary {
        self.parameters.get_or_init(|| {
            let schema = self.definition.and_then(|tool| tool.get("inputSchema"));
            let properties = below(schema).filter_map(|part| part.get("properties")?.as_object());
            Vocabulary::of(properties.flat_map(|all| all.keys().map(String::as_str)))
        })
    }

    /// How often each word occurs in the definition's prose.
    fn usage(&self) -> &HashMap<String, usize> {
        self.usage.get_or_init(|| {
            let mut usage = HashMap::<String, usize>::new();
            let mut sentence = Sentence::default();
            for text in below(self.definition)
                .filter_map(Value::as_str)
                .chain(self.text)
            {
                for span in sentences(text) {
                    sentence.advance(&text[span]);
                    sentence
                        .prose_stems()
                        .for_each(|stem| *usage.entry(stem.to_owned()).or_default() += 1);
                }
            }
            usage
        })
    }

    /// Every key, and every string that is one word, such as the values of an enum.
    fn terms(&self) -> &HashSet<String> {
        self.terms.get_or_init(|| {
            let mut terms = HashSet::new();
            for value in below(self.definition) {
                match value {
                    Value::String(text) if !text.contains(' ') => terms.extend([squeezed(text)]),
                    Value::Object(members) => terms.extend(members.keys().map(|key| squeezed(key))),
                    _ => {}
                }
            }
            terms
        })
    }
}

/// Whether sharing this word says anything about two texts' subjects.
fn is_telling(stem: &str) -> bool {
    stem.len() > 2 && !COMMON.contains(&stem)
}

/// A value and everything inside it.
fn below(top: Option<&Value>) -> impl Iterator<Item = &Value> {
    let mut pending = Vec::from_iter(top);
    std::iter::from_fn(move || {
        let value = pending.pop()?;
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(
            value
                .as_object()
                .into_iter()
                .flat_map(|members| members.values()),
        );
        Some(value)
    })
}
