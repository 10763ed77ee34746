//! One pass over a text that finds its credentials, and a caller's own literals with them.

use std::sync::LazyLock;

use crate::{
    Found, context,
    formats::{self, FORMATS, Format},
    literals::Literals,
    names, tables, urls,
};

/// The credentials in `text`, in order. Of two that overlap, both are reported.
pub fn find(text: &str) -> Vec<Found> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&[]));
    let mut all = Vec::new();
    FINDER.search(text.as_bytes(), |hit| {
        if let Hit::Credential(found) = hit {
            all.push(found);
        }
    });
    tidy(all)
}

/// Sorts by place, and of two with the same place keeps the later, which is the issuer's format.
pub(crate) fn tidy(mut all: Vec<Found>) -> Vec<Found> {
    all.reverse();
    all.sort_by_key(|found| (found.range.start, found.range.end));
    all.dedup_by(|a, b| a.range == b.range);
    all
}

/// What a [`Finder`] saw.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hit {
    /// A credential. One that a name introduces is reported again if its format is known.
    Credential(Found),
    /// The offset of one of the caller's literals.
    Literal(usize),
}

/// Searches for credentials and for further literals in a single pass.
pub struct Finder {
    literals: Literals,
    roles: Vec<Role>,
}

#[derive(Clone, Copy)]
enum Role {
    Format(&'static Format),
    PrivateKey,
    Url,
    Name,
    Bearer,
    Extra,
}

impl Finder {
    /// `extra` literals match without regard to ASCII case.
    ///
    /// # Panics
    /// If one is shorter than three bytes.
    pub fn new(extra: &[&'static str]) -> Self {
        let (literals, roles) = (FORMATS
            .iter()
            .map(|format| (format.prefix, Role::Format(format))))
        .chain(names::ANCHORS.iter().map(|&anchor| (anchor, Role::Name)))
        .chain([
            (formats::PEM_START, Role::PrivateKey),
            (urls::ANCHOR, Role::Url),
            (context::BEARER, Role::Bearer),
        ])
        .chain(extra.iter().map(|&literal| (literal, Role::Extra)))
        .map(|(literal, role)| (literal.as_bytes(), role))
        .unzip();
        Self {
            literals: Literals::new(literals),
            roles,
        }
    }

    /// Reports each hit in `text`, and allocates nothing. Pass JSON through
    /// [`reveal`](crate::reveal) first, so that no escape hides a hit.
    pub fn search(&self, text: &[u8], mut report: impl FnMut(Hit)) {
        // Nothing is looked for inside a credential of its own sort, which keeps the pass linear.
        let (mut format_end, mut context_end, mut url_end, mut table_end) = (0, 0, 0, 0);
        self.literals.search(text, &mut |at, index| {
            let role = self.roles[index];
            if matches!(role, Role::Name) && at >= table_end {
                table_end =
                    tables::recognise(text, at, &mut |found| report(Hit::Credential(found)));
            }
            let end = match role {
                Role::Extra => return report(Hit::Literal(at)),
                Role::Format(_) | Role::PrivateKey => &mut format_end,
                Role::Name | Role::Bearer => &mut context_end,
                Role::Url => &mut url_end,
            };
            let found = match role {
                _ if at < *end => None,
                Role::Format(format) => format.recognise(text, at),
                Role::PrivateKey => formats::private_key(text, at),
                Role::Url => urls::recognise(text, at),
                Role::Name => context::named(text, at),
                Role::Bearer => context::bearer(text, at),
                Role::Extra => None,
            };
            if let Some(found) = found {
                *end = found.range.end;
                report(Hit::Credential(found));
            }
        });
    }
}
