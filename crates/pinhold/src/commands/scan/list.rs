//! A JSON file read in place, so that a finding can be traced to its line.

use std::cell::OnceCell;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use pinhold_json::{DEFAULT_DEPTH, Doc, Kind, Raw};

/// The lists that a reply can hold.
const LISTS: [&str; 4] = ["tools", "prompts", "resourceTemplates", "resources"];
const LARGEST_INPUT: u64 = 256 << 20;

pub struct SavedList {
    path: PathBuf,
    doc: Doc,
    line_breaks: OnceCell<Vec<usize>>,
}

/// A definition, or a server's instructions.
pub struct Entry<'a> {
    pub name: String,
    pub raw: Raw<'a>,
}

impl SavedList {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = if path == "-" {
            let mut bytes = Vec::new();
            std::io::stdin()
                .take(LARGEST_INPUT + 1)
                .read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= LARGEST_INPUT,
                "standard input is over 256 MiB; split the list"
            );
            pinhold_system::decode_text(&bytes, path)?
        } else {
            pinhold_system::read_text(path)?
        };
        let doc = Doc::parse(text.into(), DEFAULT_DEPTH);
        let doc = doc.with_context(|| {
            format!(
                "{} is not one valid JSON document; mend it or save it again",
                path.display()
            )
        })?;
        Ok(Self {
            path: path.to_owned(),
            doc,
            line_breaks: OnceCell::new(),
        })
    }

    pub fn root(&self) -> Raw<'_> {
        self.doc.root()
    }

    /// Everything to scan. A file with no list in it is an error, so that it cannot look clean.
    pub fn entries(&self) -> anyhow::Result<Vec<Entry<'_>>> {
        let (root, path) = (self.root(), self.path.display());
        let (mut lists, mut entries) = (Vec::new(), Vec::new());
        if root.kind() == Kind::Array {
            lists.push(root);
        }
        for body in [Some(root), root.get("result")].into_iter().flatten() {
            for (key, list) in LISTS.iter().filter_map(|key| Some((key, body.get(key)?))) {
                ensure!(
                    list.kind() == Kind::Array,
                    "`{key}` in {path} is not an array; save the server's reply unchanged"
                );
                lists.push(list);
            }
            entries.extend(body.get("instructions").map(|raw| Entry {
                name: "@instructions".into(),
                raw,
            }));
        }
        if lists.is_empty() && entries.is_empty() {
            if root.get("error").is_some() {
                bail!("{path} holds a JSON-RPC error and no list; list the server again");
            }
            bail!(
                "{path} holds no list; give a reply to tools/list, {{\"tools\":[...]}} or an array of tools"
            );
        }
        for (position, raw) in lists.into_iter().flat_map(|list| list.items().enumerate()) {
            let name = raw.get("name").and_then(Raw::as_str);
            entries.push(Entry {
                name: name.map_or_else(|| format!("#{}", position + 1), Into::into),
                raw,
            });
        }
        Ok(entries)
    }

    /// The line of the member at `pointer` below `top`, or of its nearest parent that exists.
    pub fn line_of(&self, top: Raw, pointer: &str) -> usize {
        let (mut value, mut start) = (top, top);
        for step in pinhold_json::pointer::steps(pointer) {
            let item = || {
                value
                    .items()
                    .nth(step.parse().ok()?)
                    .map(|item| (item, item))
            };
            match value
                .members()
                .find(|(key, _)| key.is_str(&step))
                .or_else(item)
            {
                Some(found) => (start, value) = found,
                None => break,
            }
        }
        let breaks = self.line_breaks.get_or_init(|| {
            let bytes = self.doc.bytes().iter().enumerate();
            bytes
                .filter_map(|(at, &byte)| (byte == b'\n').then_some(at))
                .collect()
        });
        let offset = self.doc.span(start).range().start;
        1 + breaks.partition_point(|&at| at < offset)
    }
}
