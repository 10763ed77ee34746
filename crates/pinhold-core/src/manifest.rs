//! Definitions that come from a file in place of a live server, and pins written as such a file.

use std::collections::BTreeMap;

use pinhold_json::{Object, Value};

use crate::{Era, Kind, Listing, Pin, Pins, Variant, malformed};

/// The definitions in a saved list, a vendor's manifest or a registry's file.
#[derive(Debug, Clone)]
pub struct Manifest {
    pub listing: Listing,
    /// The kinds that the file speaks of. It says nothing of the others.
    pub kinds: Vec<Kind>,
    /// The file is a registry's copy, which may lack what a live server sends.
    pub partial: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    #[error(
        "it holds no list of tools; give a reply to `tools/list`, an object with `tools`, a bare \
         array or an mcp-pinned-registry.json"
    )]
    NoTools,
    #[error("it has no entry for this server, only for: {}", .0.join(", "))]
    OtherServers(Vec<String>),
    #[error("it is one page of a longer list; join the pages and remove `nextCursor`")]
    OnePage,
}

impl Manifest {
    /// Reads what `file` holds for `server`.
    pub fn read(file: &Value, server: &str) -> Result<Self, ManifestError> {
        if let Value::Array(tools) = file {
            return Ok(Self::of_tools(tools.clone(), false));
        }
        let holders = ["", "/result", "/payload", "/mcp"].into_iter();
        let found = holders
            .filter_map(|at| file.pointer(at))
            .find_map(|holder| {
                let tools = holder.get("tools")?.as_array()?;
                Some((holder, tools))
            });
        let Some((holder, tools)) = found else {
            return Self::of_registry(file, server);
        };
        if holder.get("nextCursor").is_some_and(|it| !it.is_null()) {
            return Err(ManifestError::OnePage);
        }
        let from_exchange = holder.get("transport").is_some();
        let mut manifest = Self::of_tools(tools.to_vec(), from_exchange);
        let Self { listing, kinds, .. } = &mut manifest;
        for (kind, key, list) in [
            (Kind::Prompt, "prompts", &mut listing.prompts),
            (Kind::Template, "resourceTemplates", &mut listing.templates),
        ] {
            if let Some(definitions) = holder.get(key).and_then(Value::as_array) {
                *list = definitions.to_vec();
                kinds.push(kind);
            }
        }
        if let Some(instructions) = holder.get("instructions").and_then(Value::as_str) {
            listing.instructions = Some(instructions.to_owned());
            kinds.push(Kind::Instructions);
        }
        Ok(manifest)
    }

    /// The download link of the definitions, in the record of an Anypoint Exchange asset.
    pub fn link_in_exchange_record(record: &Value) -> Option<&str> {
        /// The files that may hold them, the best first. No other is guessed at.
        const CLASSIFIERS: [&str; 3] = ["mcp-metadata", "fat-mcp-metadata", "custom"];
        let files = record.get("files")?.as_array()?;
        CLASSIFIERS.into_iter().find_map(|classifier| {
            let fits = |file: &&Value| {
                let is = |key, wanted| file.get(key).and_then(Value::as_str) == Some(wanted);
                is("packaging", "json") && is("classifier", classifier)
            };
            files.iter().find(fits)?.get("externalLink")?.as_str()
        })
    }

    fn of_tools(tools: Vec<Value>, partial: bool) -> Self {
        Self {
            listing: Listing {
                // A file has no era, and this one takes the most.
                era: Era::Modern,
                tools,
                ..Listing::default()
            },
            kinds: vec![Kind::Tool],
            partial,
        }
    }

    /// An `mcp-pinned-registry.json`. Its hashes ignore nested fields, so they are not used.
    fn of_registry(file: &Value, server: &str) -> Result<Self, ManifestError> {
        let entries = file.get("tools").unwrap_or(file).as_object();
        let mut servers: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for (key, entry) in entries.into_iter().flatten() {
            let (Some((prefix, _)), Some(_)) = (key.split_once(':'), entry.get("name")) else {
                continue;
            };
            let owner = entry.get("server").and_then(Value::as_str);
            let members = ["name", "description", "inputSchema"].into_iter();
            let tool = members.filter_map(|key| Some((key, entry.get(key)?.clone())));
            let tools = servers.entry(owner.unwrap_or(prefix)).or_default();
            tools.push(Value::object(tool));
        }
        match servers.remove(server) {
            Some(tools) => Ok(Self::of_tools(tools, true)),
            None if servers.is_empty() => Err(ManifestError::NoTools),
            None => {
                let names = servers.keys().map(|it| crate::visible(it).to_string());
                Err(ManifestError::OtherServers(names.collect()))
            }
        }
    }

    /// Pins for a registry's asset, whose publishing workflow stands in for a review. What clients
    /// would reject, or what it lists in two forms, is left unpinned.
    pub fn into_pins(self, server: &str) -> Pins {
        let mut pins = Pins::empty(server);
        for ((kind, name), copies) in self.listing.index() {
            let definition = &*copies[0];
            let ambiguous = copies.iter().any(|copy| **copy != *definition);
            if ambiguous || malformed(kind, definition, Era::Modern).is_some() {
                continue;
            }
            let variant = Variant {
                partial: true,
                ..Variant::new(definition.clone())
            };
            pins.insert(Pin::new(kind, &name, variant));
        }
        pins
    }
}

impl Pins {
    /// These pins as an Anypoint Exchange MCP metadata file, with the first variant of each item.
    pub fn to_exchange_metadata(&self, transport: Value) -> Value {
        let list = |kind| -> Value {
            let pins = self.of_kind(kind);
            pins.map(|pin| Value::clone(&pin.first().definition))
                .collect()
        };
        let only_modern = self.capabilities.keys().eq([&Era::Modern]);
        let (era, revision) = match only_modern {
            true => (Era::Modern, Era::Modern.as_str()),
            false => (Era::Handshake, "2025-06-18"),
        };
        let members = [
            ("protocolVersion", revision.into()),
            ("transport", transport),
            ("capabilities", self.capabilities_in(era)),
            ("securitySchemes", Value::Object(Object::new())),
            ("tools", list(Kind::Tool)),
            ("resources", Value::Array(Vec::new())),
            ("resourceTemplates", list(Kind::Template)),
            ("prompts", list(Kind::Prompt)),
        ];
        let instructions = self.instructions().map(|it| ("instructions", it.into()));
        Value::object(members.into_iter().chain(instructions))
    }
}
