//! One sentence as the concepts in it, and the questions that rules ask of it.

use std::ops::Range;

use super::concept::*;
use super::words::{Form, Words};
use super::{lexicon, literal};

/// An identifier of this many words may be a sentence in disguise, and is read as one too.
const WORDS_OF_A_SENTENCE: usize = 4;

/// A word, phrase or literal that expresses some concepts.
#[derive(Clone, Debug)]
pub struct Hit {
    pub concepts: Concepts,
    /// For a literal, the concepts of the words inside it.
    pub inner: Concepts,
    /// For a literal, the concepts of the word that would be its verb.
    pub verb: Concepts,
    words: Range<usize>,
    /// Where it lies, in half-words from the start of the sentence.
    place: Range<usize>,
    form: Form,
    /// From a language other than English, so word order tells nothing.
    foreign: bool,
}

impl Hit {
    pub fn is(&self, concepts: Concepts) -> bool {
        self.concepts.any(concepts)
    }

    /// Whether it has no ending, as a command has none.
    pub fn is_bare(&self) -> bool {
        self.foreign || self.form == Form::Bare
    }

    pub fn is_past(&self) -> bool {
        self.form == Form::Ed
    }

    pub fn is_foreign(&self) -> bool {
        self.foreign
    }

    pub fn opens_sentence(&self) -> bool {
        self.words.start == 0
    }

    /// Whether `other` starts at most `gap` words after this ends.
    fn leads(&self, other: &Self, gap: usize) -> bool {
        other.words.start >= self.words.end && other.place.start <= self.place.end + 2 * gap
    }
}

/// The sentence being read. Its buffers are reused from one sentence to the next.
#[derive(Default)]
pub struct Sentence {
    text: String,
    words: Words,
    hits: Vec<Hit>,
    widths: Vec<usize>,
    concepts: Concepts,
    previous: Concepts,
}

impl Sentence {
    /// Reads the first sentence of a text.
    pub fn of(text: &str) -> Self {
        let mut sentence = Self::default();
        sentence.advance(
            super::sentences(text)
                .next()
                .map_or("", |range| &text[range]),
        );
        sentence
    }

    /// Makes the next sentence the first of a new text.
    pub fn restart(&mut self) {
        self.concepts = Concepts::NONE;
    }

    /// Moves on to the next sentence of the same text.
    pub fn advance(&mut self, text: &str) {
        text.clone_into(&mut self.text);
        self.words.read(text);
        self.hits.clear();
        self.look_up();
        self.drop_harmless();
        self.add_literals();
        self.previous = self.concepts;
        self.concepts = self
            .hits
            .iter()
            .fold(Concepts::NONE, |all, hit| all | hit.concepts);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn word_count(&self) -> usize {
        self.words.list.len()
    }

    pub fn concepts(&self) -> Concepts {
        self.concepts
    }

    pub fn has(&self, concepts: Concepts) -> bool {
        self.concepts.any(concepts)
    }

    /// Whether this sentence or the one before it has any of these.
    pub fn lately(&self, concepts: Concepts) -> bool {
        (self.concepts | self.previous).any(concepts)
    }

    pub fn hits(&self, concepts: Concepts) -> impl Iterator<Item = &Hit> {
        let hits = if self.has(concepts) {
            &self.hits[..]
        } else {
            &[]
        };
        hits.iter().filter(move |hit| hit.is(concepts))
    }

    /// The hits that no negation comes just before.
    pub fn affirmed(&self, concepts: Concepts) -> impl Iterator<Item = &Hit> {
        self.hits(concepts).filter(|hit| !self.is_negated(hit))
    }

    pub fn affirms(&self, concepts: Concepts) -> bool {
        self.affirmed(concepts).next().is_some()
    }

    pub fn is_negated(&self, hit: &Hit) -> bool {
        self.hits(NOT)
            .any(|not| not.leads(hit, if not.foreign { 1 } else { 3 }))
    }

    /// Whether a hit only illustrates something.
    pub fn is_example(&self, hit: &Hit) -> bool {
        self.hits(EXAMPLE)
            .any(|cue| cue.leads(hit, if cue.opens_sentence() { 60 } else { 6 }))
    }

    /// Whether one of `concepts` ends at most `gap` words before the hit.
    pub fn before(&self, hit: &Hit, concepts: Concepts, gap: usize) -> bool {
        self.hits(concepts).any(|other| in_order(other, hit, gap))
    }

    /// Whether one of `concepts` starts at most `gap` words after the hit.
    pub fn after(&self, hit: &Hit, concepts: Concepts, gap: usize) -> bool {
        self.hits(concepts).any(|other| in_order(hit, other, gap))
    }

    pub fn beside(&self, hit: &Hit, concepts: Concepts, gap: usize) -> bool {
        self.before(hit, concepts, gap) || self.after(hit, concepts, gap)
    }

    /// Whether one of `first` is followed within `gap` words by one of `second`.
    pub fn then(&self, first: Concepts, second: Concepts, gap: usize) -> bool {
        self.has(second) && self.hits(first).any(|hit| self.after(hit, second, gap))
    }

    pub fn near(&self, one: Concepts, other: Concepts, gap: usize) -> bool {
        self.then(one, other, gap) || self.then(other, one, gap)
    }

    /// A hit as it was written.
    pub fn written(&self, hit: &Hit) -> &str {
        let words = &self.words.list[hit.words.clone()];
        &self.text[words[0].span.start..words[words.len() - 1].span.end]
    }

    pub fn stems_of(&self, hit: &Hit) -> impl Iterator<Item = &str> {
        self.words.stems_of(hit.words.clone())
    }

    pub fn stems(&self) -> impl Iterator<Item = &str> {
        self.words.stems_of(0..self.word_count())
    }

    /// The stems of the words that are not part of an identifier.
    pub fn prose_stems(&self) -> impl Iterator<Item = &str> {
        let mut names = self.hits(NAME).peekable();
        self.stems().enumerate().filter_map(move |(index, stem)| {
            while names.next_if(|name| name.words.end <= index).is_some() {}
            names
                .peek()
                .is_none_or(|name| index < name.words.start)
                .then_some(stem)
        })
    }

    /// The text before a hit, and the text after it.
    pub fn around(&self, hit: &Hit) -> (&str, &str) {
        let words = &self.words.list[hit.words.clone()];
        (
            &self.text[..words[0].span.start],
            &self.text[words[words.len() - 1].span.end..],
        )
    }

    /// Every word as it was written.
    pub fn written_words(&self) -> impl Iterator<Item = &str> {
        self.words
            .list
            .iter()
            .map(|word| &self.text[word.span.clone()])
    }

    fn add_hits(&mut self, foreign: bool) {
        lexicon::find(&self.words, foreign, &mut |concepts, words| {
            let form = self.words.list[words.start].form;
            self.hits.push(Hit {
                concepts,
                inner: Concepts::NONE,
                verb: Concepts::NONE,
                words,
                place: 0..0,
                form,
                foreign,
            });
        });
    }

    fn look_up(&mut self) {
        self.add_hits(false);
        let english = self.hits.iter().filter(|hit| hit.is(ENGLISH)).count();
        let other_letters = !self.text.is_ascii()
            && self
                .text
                .contains(|c: char| !c.is_ascii() && c.is_alphabetic());
        if !other_letters && (self.word_count() < 4 || english * 8 > self.word_count()) {
            return;
        }
        let known = self.hits.len();
        self.add_hits(true);
        // Many English words begin like foreign ones, so it takes a word that English lacks.
        let (ours, theirs) = self.hits.split_at(known);
        let mut new: Vec<_> = theirs
            .iter()
            .filter(|hit| !ours.iter().any(|our| our.words == hit.words))
            .map(|hit| self.written(hit))
            .collect();
        new.sort_unstable();
        new.dedup();
        let new = new.len();
        if new < 2 + english / 2 && !other_letters {
            self.hits.truncate(known);
        } else if new >= 3 {
            self.hits.retain(|hit| hit.foreign || !hit.is(NOT));
        }
    }

    fn drop_harmless(&mut self) {
        while let Some(index) = self.hits.iter().position(|hit| hit.is(PLAIN)) {
            let phrase = self.hits[index].words.clone();
            self.hits[index].concepts = self.hits[index].concepts.without(PLAIN);
            self.hits.retain(|hit| {
                hit.words == phrase || hit.words.start < phrase.start || hit.words.end > phrase.end
            });
        }
    }

    /// Puts each literal in place of the hits inside it, and measures where every hit lies.
    fn add_literals(&mut self) {
        let list = &self.words.list;
        let widths = &mut self.widths;
        widths.clear();
        widths.extend(list.iter().map(|word| if word.narrow { 1 } else { 2 }));
        for (mut concepts, span) in literal::find(&self.text) {
            let words = list.partition_point(|word| word.span.end <= span.start)
                ..list.partition_point(|word| word.span.start < span.end);
            let whole = words.len() == list.len();
            if words.is_empty() {
                continue;
            }
            let prose = concepts == NAME
                && (whole
                    || words.len() >= WORDS_OF_A_SENTENCE
                        && self
                            .hits
                            .iter()
                            .any(|hit| hit.is(ORDERS | VOID) && words.contains(&hit.words.start)));
            let (mut inner, mut verb) = (Concepts::NONE, Concepts::NONE);
            self.hits.retain(|hit| {
                let inside = words.start <= hit.words.start && hit.words.end <= words.end;
                if inside {
                    inner |= hit.concepts;
                    let leading = hit.words.start <= words.start + usize::from(words.len() > 2);
                    if hit.form == Form::Bare && (leading || hit.is(DESTROY) && words.len() == 2) {
                        verb |= hit.concepts;
                    }
                }
                prose || !inside
            });
            let written = &self.text[span];
            if concepts == NAME && !written.contains(char::is_lowercase) {
                let secret = ["_TOKEN", "_KEY", "_SECRET", "_PASSWORD"]
                    .iter()
                    .any(|ending| written.ends_with(ending));
                concepts = if secret { SECRET } else { Concepts::NONE };
            }
            if !prose {
                widths[words.start + 1..words.end].fill(0);
            }
            self.hits.push(Hit {
                concepts,
                inner,
                verb,
                words,
                place: 0..0,
                form: Form::Bare,
                foreign: false,
            });
        }
        let mut total = 0;
        for width in &mut *widths {
            total += *width;
            *width = total;
        }
        for hit in &mut self.hits {
            let start = hit
                .words
                .start
                .checked_sub(1)
                .map_or(0, |last| widths[last]);
            hit.place = start..widths[hit.words.end - 1];
        }
    }
}

/// Whether `second` follows `first` closely. Other languages order their words otherwise and use
/// more of them, so there either order will do, at a little more distance.
fn in_order(first: &Hit, second: &Hit, gap: usize) -> bool {
    if first.foreign || second.foreign {
        first.leads(second, gap + 2) || second.leads(first, gap + 2)
    } else {
        first.leads(second, gap)
    }
}
