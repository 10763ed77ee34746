//! Everything that a server showed on one connection, exactly as it came.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use pinhold_json::{Object, Value};

use crate::definition::{hash, name_of, page_definition};
use crate::{Era, Kind};

/// A server's complete lists. A list that could not be read to its end is not a listing.
#[derive(Debug, Clone)]
pub struct Listing {
    /// The era that the connection spoke.
    pub era: Era,
    /// The whole `serverInfo`.
    pub identity: Option<Value>,
    pub capabilities: Value,
    pub instructions: Option<String>,
    /// Every entry of every page, duplicates and malformed ones included.
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    pub templates: Vec<Value>,
    /// For each `ui://` page that was read, its address and the `contents` of the reply.
    /// A page that is left out raises no signal, so a poll need not read them.
    pub pages: Vec<(String, Value)>,
}

/// A listing's definitions by kind and name, with every copy of each.
pub(crate) type Index<'a> = BTreeMap<(Kind, Cow<'a, str>), Vec<Cow<'a, Value>>>;

impl Default for Listing {
    fn default() -> Self {
        Self {
            era: Era::default(),
            identity: None,
            capabilities: Value::Object(Object::new()),
            instructions: None,
            tools: Vec::new(),
            prompts: Vec::new(),
            templates: Vec::new(),
            pages: Vec::new(),
        }
    }
}

impl Listing {
    /// The `ui://` pages that the tools name.
    pub fn page_uris(&self) -> BTreeSet<&str> {
        const PLACES: [&str; 3] = [
            "/_meta/ui/resourceUri",
            "/_meta/ui~1resourceUri",
            "/_meta/openai~1outputTemplate",
        ];
        self.tools
            .iter()
            .flat_map(|tool| PLACES.map(|place| tool.pointer(place)?.as_str()))
            .flatten()
            .filter(|uri| uri.starts_with("ui://"))
            .collect()
    }

    /// The version in `serverInfo`.
    pub fn version(&self) -> Option<&str> {
        self.identity.as_ref()?.get("version")?.as_str()
    }

    /// The names of the tools and prompts.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let definitions = self.tools.iter().chain(&self.prompts);
        definitions.filter_map(|definition| name_of(Kind::Tool, definition))
    }

    /// Whether both list the same definitions, in whatever order.
    pub fn lists_the_same_as(&self, other: &Self) -> bool {
        let hashes = |listing: &Self| -> BTreeSet<_> {
            let copies = listing.index().into_values().flatten();
            copies.map(|definition| hash(&definition)).collect()
        };
        hashes(self) == hashes(other)
    }

    /// An entry with no name is filed under its position, as `#3`.
    pub(crate) fn index(&self) -> Index<'_> {
        let mut index = Index::new();
        let mut add = |kind, name, definition| {
            index.entry((kind, name)).or_default().push(definition);
        };
        if let Some(Value::Object(members)) = &self.identity {
            let kept = members.iter().filter(|(key, _)| *key != "version");
            let identity = Value::object(kept.map(|(key, member)| (key, member.clone())));
            let kind = Kind::Identity;
            add(kind, Cow::Borrowed(kind.as_str()), Cow::Owned(identity));
        }
        if let Some(words) = self.instructions.as_deref().filter(|it| !it.is_empty()) {
            let kind = Kind::Instructions;
            add(
                kind,
                Cow::Borrowed(kind.as_str()),
                Cow::Owned(Value::from(words)),
            );
        }
        for (kind, list) in [
            (Kind::Tool, &self.tools),
            (Kind::Prompt, &self.prompts),
            (Kind::Template, &self.templates),
        ] {
            for (position, definition) in list.iter().enumerate() {
                let name = name_of(kind, definition)
                    .map_or_else(|| Cow::Owned(format!("#{}", position + 1)), Cow::Borrowed);
                add(kind, name, Cow::Borrowed(definition));
            }
        }
        for (uri, contents) in &self.pages {
            let page = page_definition(uri, contents);
            add(Kind::Page, Cow::Borrowed(uri), Cow::Owned(page));
        }
        index
    }
}
