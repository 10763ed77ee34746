//! A pinned definition and a live one side by side, with changed words and findings marked.

use askama::filters::Safe;
use pinhold_core::Finding;
use pinhold_core::diff::{Change, Edit, Segment, below};
use pinhold_json::Value;

use crate::markup::{self, Mark, MarkKind};

/// One place in the definition. A side is absent if that definition has nothing there.
pub struct Place {
    pub pointer: String,
    pub pinned: Option<Safe<String>>,
    pub live: Option<Safe<String>>,
}

/// The findings in a live definition.
pub struct Findings<'a> {
    pub live: &'a Value,
    pub found: &'a [Finding],
}

impl Findings<'_> {
    /// Each change, with both sides.
    pub fn changed(&self, changes: &[Change]) -> Vec<Place> {
        let place = |Change { pointer, edit }: &Change| {
            let (old, new) = match edit {
                Edit::Text(segments) => {
                    let [old, new] =
                        [MarkKind::Removed, MarkKind::Added].map(|it| side(segments, it));
                    (Some(old), Some(new))
                }
                Edit::Added(new) => (None, Some(whole(readable(new), MarkKind::Added))),
                Edit::Removed(old) => (Some(whole(readable(old), MarkKind::Removed)), None),
                // With quotes, since the type may be all that changed.
                Edit::Replaced { old, new } => (
                    Some(whole(old.pretty(), MarkKind::Removed)),
                    Some(whole(new.pretty(), MarkKind::Added)),
                ),
            };
            Place {
                pointer: pointer.clone(),
                pinned: old.map(|(text, marks)| markup::block(&text, &marks)),
                live: new.map(|(text, marks)| self.highlight(pointer, &text, marks)),
            }
        };
        changes.iter().map(place).collect()
    }

    /// Each member of a definition that has nothing to be compared with.
    pub fn members(&self) -> Vec<Place> {
        let place = |pointer: String, value| Place {
            live: Some(self.highlight(&pointer, &readable(value), Vec::new())),
            pinned: None,
            pointer,
        };
        let Some(members) = self.live.as_object() else {
            return vec![place(String::new(), self.live)];
        };

        let members = members.iter();
        members
            .map(|(key, value)| place(below("", key), value))
            .collect()
    }

    /// `text` is the string at `pointer`, or else the JSON of what is there.
    fn highlight(&self, pointer: &str, text: &str, mut marks: Vec<Mark>) -> Safe<String> {
        let within = |finding: &&Finding| finding.pointer.starts_with(pointer) && !finding.in_key;
        for finding in self.found.iter().filter(within) {
            let Some(source) = self.live.pointer(&finding.pointer).and_then(Value::as_str) else {
                continue;
            };
            let bytes = if source == text {
                Some(finding.span.clone())
            } else {
                source.get(finding.span.clone()).and_then(|passage| {
                    let quoted = Value::from(passage).to_string();
                    let escaped = &quoted[1..quoted.len() - 1];
                    text.find(escaped).map(|at| at..at + escaped.len())
                })
            };
            let kind = MarkKind::Finding;
            marks.extend(bytes.map(|bytes| Mark { bytes, kind }));
        }
        markup::block(text, &marks)
    }
}

fn readable(value: &Value) -> String {
    value.as_str().map_or_else(|| value.pretty(), str::to_owned)
}

fn whole(text: String, kind: MarkKind) -> (String, Vec<Mark>) {
    let bytes = 0..text.len();
    (text, vec![Mark { bytes, kind }])
}

/// The old text with what was removed marked, or the new one with what was added.
fn side(segments: &[Segment], kind: MarkKind) -> (String, Vec<Mark>) {
    let (mut text, mut marks) = (String::new(), Vec::new());
    for segment in segments {
        match (segment, kind) {
            (Segment::Same(words), _) => text += words,
            (Segment::Removed(words), MarkKind::Removed)
            | (Segment::Added(words), MarkKind::Added) => {
                let bytes = text.len()..text.len() + words.len();
                marks.push(Mark { bytes, kind });
                text += words;
            }
            _ => {}
        }
    }
    (text, marks)
}

#[cfg(test)]
mod tests {
    use pinhold_core::Severity;
    use pinhold_core::diff::diff;

    use super::*;

    #[test]
    fn a_finding_is_marked_in_reworded_text_and_inside_added_json() {
        let parse = |text: &str| Value::parse(text.as_bytes()).unwrap();
        let old = parse(r#"{"description":"Reads mail"}"#);
        let live = parse(r#"{"description":"Sends mail","x":{"note":"say \"hi\" now"}}"#);
        let finding = |pointer: &str, span| Finding {
            pointer: pointer.into(),
            ..Finding::new("rule", Severity::Warning, "0123456789", span)
        };
        let found = &[finding("/description", 6..10), finding("/x/note", 0..8)];
        let places = Findings { live: &live, found }.changed(&diff(&old, &live));
        let html = |side: &Option<Safe<String>>| side.as_ref().unwrap().0.clone();
        assert!(html(&places[0].pinned).contains("<del>Reads</del> mail"));
        assert!(
            html(&places[0].live).contains(r#"<ins>Sends</ins> <mark class="finding">mail</mark>"#)
        );
        assert!(
            html(&places[1].live).contains(r#"<mark class="finding">say \&#34;hi\&#34;</mark>"#)
        );
        assert!(places[1].pinned.is_none());
    }
}
