//! The small vocabularies that users see. Each word is spelled once, here, and is the same in
//! the configuration, the pins, the evidence and the terminal.

use std::fmt;
use std::str::FromStr;

use pinhold_scan::Severity;
use serde::{Deserialize, Serialize};

/// A word that is not in the vocabulary it was read for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected one of {}", .expected.join(", "))]
pub struct UnknownTerm {
    pub expected: &'static [&'static str],
}

macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value, in ascending order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = UnknownTerm;

            fn from_str(word: &str) -> Result<Self, UnknownTerm> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(UnknownTerm { expected: &[$($word),+] }),
                }
            }
        }
    };
}

vocabulary! {
    /// What the gateway does about a signal. Stricter modes compare greater.
    #[derive(Default)]
    Mode {
        /// Relay everything, and record what `enforce` would have done.
        Observe = "observe",
        /// As `observe`, and tell the client in a header.
        Warn = "warn",
        /// Serve and call only what is pinned.
        #[default]
        Enforce = "enforce",
    }
}

vocabulary! {
    /// What a tool can do, which decides the checks before it runs. Riskier classes compare greater.
    Class {
        ReadOnly = "read-only",
        InternalWrite = "internal-write",
        Privileged = "privileged",
    }
}

vocabulary! {
    /// What was done about a signal. Harsher decisions compare greater.
    Decision {
        Allowed = "allowed",
        Annotated = "annotated",
        /// The item is left out of lists, and calls to it are refused.
        Stripped = "stripped",
        /// The whole server, or one call, is refused.
        Blocked = "blocked",
    }
}

vocabulary! {
    /// The ways in which a server can differ from its pins.
    SignalClass {
        DescriptorDrift = "descriptor_drift",
        UnpinnedTool = "unpinned_tool",
        RemovedTool = "removed_tool",
        ToolShadowing = "tool_shadowing",
        PromptInjection = "prompt_injection",
        EndpointDrift = "endpoint_drift",
        PinUnavailable = "pin_unavailable",
        PinStale = "pin_stale",
        VersionChanged = "version_changed",
        /// A definition for which clients would reject the whole list.
        MalformedDefinition = "malformed_definition",
    }
}

vocabulary! {
    /// The part of a definition that drifted.
    Field {
        Description = "description_changed",
        InputSchema = "input_schema_changed",
        OutputSchema = "output_schema_changed",
        Annotation = "annotation_changed",
        /// Any other member, such as `title` or `_meta`.
        Descriptor = "descriptor_changed",
    }
}

vocabulary! {
    /// The two generations of the protocol. A server that speaks both may list differently in each.
    #[derive(Default)]
    Era {
        /// The revisions that open with `initialize`.
        #[default]
        Handshake = "handshake",
        Modern = "2026-07-28",
    }
}

vocabulary! {
    /// The things that a model reads before a call, and that are therefore pinned.
    Kind {
        /// The server's `serverInfo`, apart from its version.
        Identity = "identity",
        Instructions = "instructions",
        Tool = "tool",
        Prompt = "prompt",
        /// A resource template, known by its `uriTemplate`.
        Template = "resource_template",
        /// An MCP Apps page, known by its `ui://` address.
        Page = "page",
    }
}

impl SignalClass {
    /// The severity under default settings.
    pub const fn severity(self) -> Severity {
        match self {
            Self::DescriptorDrift
            | Self::ToolShadowing
            | Self::EndpointDrift
            | Self::PinUnavailable => Severity::Critical,
            Self::UnpinnedTool
            | Self::PromptInjection
            | Self::PinStale
            | Self::MalformedDefinition => Severity::Warning,
            Self::RemovedTool | Self::VersionChanged => Severity::Info,
        }
    }
}

impl Kind {
    /// The name for use in a sentence.
    pub const fn noun(self) -> &'static str {
        match self {
            Self::Identity => "server identity",
            Self::Template => "resource template",
            other => other.as_str(),
        }
    }
}
