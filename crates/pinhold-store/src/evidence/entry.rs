//! What a record says, on its way in and on its way out.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use pinhold_core::{Class, Digest, UnknownTerm};
use serde::{Deserialize, Serialize};

use super::search::Cursor;

/// Names come from peers, so only this many bytes of each are kept.
const NAME_LIMIT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// A call that was let through.
    Call,
    /// A call or other message that was not.
    Refusal,
    Signal,
    /// A step in the life of a held call.
    Approval,
    /// A change to what is allowed: a block, a quarantine, a reload.
    Control,
    /// Anything else worth knowing: a flagged result, an undelivered message, the log's own upkeep.
    Notice,
}

/// Something to record. Empty text means that the field does not apply.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub kind: EntryKind,
    /// One word for what was done, such as `allowed` or `blocked`.
    pub decision: &'a str,
    pub agent: &'a str,
    pub server: &'a str,
    pub tool: &'a str,
    pub class: Option<Class>,
    pub pin_hash: Option<Digest>,
    /// One word for why, such as `tool_poisoned`. Sentences belong in `detail`.
    pub reason: &'a str,
    /// Whether enforcing would have stopped what was let through.
    pub would_stop: bool,
    /// The approval request that it belongs to.
    pub request: &'a str,
    /// Only a keyed hash of these bytes is kept.
    pub arguments: Option<&'a [u8]>,
    /// Stored as it is, so it must hold no credential. Entries without one are far cheaper.
    pub detail: Option<&'a serde_json::Value>,
}

/// An [`Entry`] as stored, apart from its time and arguments. Many records may share one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub kind: EntryKind,
    pub decision: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub agent: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tool: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin_hash: Option<Digest>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub would_stop: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub request: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<serde_json::Value>,
}

/// One record of the log. Its JSON form is one line of an export.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Record {
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
    /// `keyed:` and 32 hex digits, the same for the same bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_hash: Option<String>,
    /// The chain that holds it, and its place there, counted from 1.
    pub writer: String,
    pub seq: i64,
    /// Its place in the whole log.
    pub id: Cursor,
}

impl<'a> Entry<'a> {
    pub const fn new(kind: EntryKind, decision: &'a str) -> Self {
        Self {
            kind,
            decision,
            agent: "",
            server: "",
            tool: "",
            class: None,
            pin_hash: None,
            reason: "",
            would_stop: false,
            request: "",
            arguments: None,
            detail: None,
        }
    }

    pub const fn with_detail(mut self, detail: &'a serde_json::Value) -> Self {
        self.detail = Some(detail);
        self
    }

    /// The texts, cut to length.
    pub(super) fn names(&self) -> [&'a str; 6] {
        [
            self.decision,
            self.agent,
            self.server,
            self.tool,
            self.reason,
            self.request,
        ]
        .map(|name| &name[..name.floor_char_boundary(NAME_LIMIT)])
    }

    pub(super) fn to_event(self) -> Event {
        let [decision, agent, server, tool, reason, request] = self.names().map(str::to_owned);
        Event {
            kind: self.kind,
            decision,
            agent,
            server,
            tool,
            class: self.class,
            pin_hash: self.pin_hash,
            reason,
            would_stop: self.would_stop,
            request,
            detail: self.detail.cloned(),
        }
    }
}

impl Event {
    /// What a text search looks through.
    pub(super) fn words(&self) -> String {
        let words = [
            self.kind.as_str(),
            &self.decision,
            &self.agent,
            &format!("{}:{}", self.server, self.tool),
            &self.reason,
            &self.request,
        ];
        words.join(" ").to_lowercase()
    }

    /// The number under which the index knows all events that no filter tells apart.
    pub(super) fn shape(&self) -> i64 {
        let mut key = vec![self.kind as u8, u8::from(self.would_stop)];
        let (who, what) = ([&self.agent, &self.server], [&self.tool, &self.decision]);
        for name in [who, what, [&self.reason, &self.request]].as_flattened() {
            key.extend_from_slice(name.as_bytes());
            key.push(0xff);
        }
        let digest = Digest::of(&key);
        let start = digest.as_bytes().first_chunk().copied();
        i64::from_be_bytes(start.unwrap_or_default())
    }
}

impl EntryKind {
    pub const ALL: [Self; 6] = [
        Self::Call,
        Self::Refusal,
        Self::Signal,
        Self::Approval,
        Self::Control,
        Self::Notice,
    ];
    const WORDS: &[&str] = &["call", "refusal", "signal", "approval", "control", "notice"];

    pub const fn as_str(self) -> &'static str {
        Self::WORDS[self as usize]
    }
}

impl fmt::Display for EntryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for EntryKind {
    type Err = UnknownTerm;

    fn from_str(word: &str) -> Result<Self, UnknownTerm> {
        let found = Self::ALL.into_iter().find(|kind| kind.as_str() == word);
        found.ok_or(UnknownTerm {
            expected: Self::WORDS,
        })
    }
}
