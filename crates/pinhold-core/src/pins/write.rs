//! The text of a pin file. Equal pins give equal text, and what is empty is left out.

use pinhold_json::Value;

use super::{FORMAT, Pin, Pins, Variant, is_single, section};
use crate::visible::escape_hidden;
use crate::{Digest, Kind, Volatile};

type Members = Vec<(&'static str, Value)>;

impl Pins {
    /// The file's text, with LF line ends. Characters that a code review would not show are
    /// written as `\u` escapes.
    pub fn to_text(&self) -> String {
        let mut members = vec![
            ("format", Value::from(FORMAT)),
            ("server", Value::from(self.server.as_str())),
            ("serial", Value::from(self.serial)),
            ("approved_by", Value::from(self.approved_by.as_str())),
            ("approved_at", Value::from(self.approved_at.to_string())),
        ];
        members.extend(self.about_the_server());
        for &kind in Kind::ALL {
            let mut pins = self.of_kind(kind).map(pin);
            if is_single(kind) {
                members.extend(pins.next().map(|only| (section(kind), only)));
            } else {
                list(&mut members, section(kind), pins);
            }
        }
        let mut file = escape_hidden(&Value::object(members).pretty());
        file.push('\n');
        file
    }

    /// The JSON pointer, in the file, of the item's definition with that hash. For an item with no
    /// pin, it is that of the member which would hold it.
    pub fn pointer_to(&self, kind: Kind, name: &str, hash: Option<Digest>) -> String {
        let mut pointer = format!("/{}", section(kind));
        let Some(pin) = self.get(kind, name) else {
            return pointer;
        };
        if !is_single(kind) {
            let before = self.of_kind(kind).take_while(|it| it.name != name);
            pointer += &format!("/{}", before.count());
        }
        if let Some(index) = pin.others.iter().position(|it| Some(it.hash) == hash) {
            pointer += &format!("/variants/{index}");
        }
        pointer + "/definition"
    }

    /// What the file says of the server as a whole.
    pub(super) fn about_the_server(&self) -> Members {
        let mut members = Members::new();
        members.extend(
            self.expires_at
                .map(|at| ("expires_at", Value::from(at.to_string()))),
        );
        members.extend(self.endpoint.clone().map(|endpoint| ("endpoint", endpoint)));
        members.extend(
            self.version
                .as_deref()
                .map(|it| ("version", Value::from(it))),
        );
        if !self.capabilities.is_empty() {
            let eras = self.capabilities.iter();
            let eras = eras.map(|(era, declared)| (era.as_str(), declared.clone()));
            members.push(("capabilities", Value::object(eras)));
        }
        if !self.intake.is_empty() {
            let answers = self.intake.iter();
            let answers =
                answers.map(|(question, answer)| (question.as_str(), Value::from(answer.as_str())));
            members.push(("intake", Value::object(answers)));
        }
        members
    }
}

pub(super) fn pin(pin: &Pin) -> Value {
    let mut members = Members::new();
    if !is_single(pin.kind) {
        members.push(("name", Value::from(pin.name.as_str())));
    }
    if pin.kind == Kind::Tool {
        members.push(("class", Value::from(pin.class.as_str())));
        members.push(("class_reason", Value::from(pin.class_reason.as_str())));
    }
    members.push(("approved", Value::from(pin.approved)));
    members.extend(variant(&pin.first));
    let others = pin.others.iter().map(|other| Value::object(variant(other)));
    list(&mut members, "variants", others);
    Value::object(members)
}

fn variant(variant: &Variant) -> Members {
    let mut members = vec![("hash", Value::from(variant.hash.to_string()))];
    if variant.partial {
        members.push(("partial", Value::Bool(true)));
    }
    let accepted = variant
        .accepted_findings
        .iter()
        .map(|rule| Value::from(rule.as_str()));
    list(&mut members, "accepted_findings", accepted);
    list(&mut members, "volatile", variant.volatile.iter().map(mark));
    members.push(("definition", Value::clone(&variant.definition)));
    members
}

fn mark(mark: &Volatile) -> Value {
    serde_json::json!(mark).into()
}

fn list(members: &mut Members, key: &'static str, items: impl Iterator<Item = Value>) {
    let items: Vec<Value> = items.collect();
    if !items.is_empty() {
        members.push((key, Value::Array(items)));
    }
}
