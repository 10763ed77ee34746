//! Finds the pinned tool that an unpinned name could be mistaken for.
//!
//! The names are searched as a trie, which is left as soon as a prefix is too far off, so a lookup
//! does not grow with the number of pinned tools. Nothing is built until the first lookup.

use std::collections::HashMap;
use std::sync::OnceLock;

use unicode_normalization::UnicodeNormalization;

use crate::{Kind, Pins, is_hidden};

/// The edit distance is taken over this many characters; no client shows or sends more.
const COMPARED_CHARS: usize = 256;

/// The pinned tool names of every server.
#[derive(Debug, Default)]
pub struct PinnedNames {
    /// Server and name.
    tools: Vec<(String, String)>,
    index: OnceLock<Index>,
}

/// The pinned tool that a name imitates.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shadowed {
    pub server: String,
    pub name: String,
}

#[derive(Debug)]
struct Index {
    /// Each name with its position in `tools`, sorted.
    spellings: Vec<(Vec<char>, usize)>,
    looks: HashMap<String, usize>,
}

impl PinnedNames {
    pub fn new<'a>(servers: impl IntoIterator<Item = &'a Pins>) -> Self {
        let tools = servers.into_iter().flat_map(|pins| {
            let tools = pins.of_kind(Kind::Tool);
            tools.map(|pin| (pins.server.clone(), pin.name.clone()))
        });
        Self {
            tools: tools.collect(),
            index: OnceLock::new(),
        }
    }

    /// The pinned tool with this very name, else one that looks the same, else the nearest within
    /// `max_distance` edits.
    pub fn shadowed_by(&self, name: &str, max_distance: usize) -> Option<Shadowed> {
        if self.tools.is_empty() {
            return None;
        }
        let index = self.index.get_or_init(|| Index::new(&self.tools));
        let spelling = spelling(name);
        let within = |distance| index.within(&spelling, distance);
        let position = within(0)
            .or_else(|| {
                looks(name)
                    .iter()
                    .find_map(|it| index.looks.get(it).copied())
            })
            .or_else(|| (1..=max_distance.min(COMPARED_CHARS)).find_map(within))?;
        let (server, name) = self.tools[position].clone();
        Some(Shadowed { server, name })
    }
}

fn spelling(name: &str) -> Vec<char> {
    name.chars().take(COMPARED_CHARS).collect()
}

/// What a name looks like. Case is folded once before and once after the look-alikes, since a
/// capital I passes both for `i` and for `l`.
fn looks(name: &str) -> [String; 2] {
    let skeleton = |text: &str| unicode_security::skeleton(text).collect::<String>();
    let plain: String = name
        .nfkc()
        .filter(|&c| !is_hidden(c))
        .map(|c| if matches!(c, '-' | '.' | ' ') { '_' } else { c })
        .collect();
    let folded_last = skeleton(&skeleton(&plain).to_lowercase());
    [skeleton(&plain.to_lowercase()), folded_last]
}

impl Index {
    fn new(tools: &[(String, String)]) -> Self {
        let names = || tools.iter().map(|(_, name)| name).enumerate();
        let mut spellings: Vec<_> = names().map(|(at, name)| (spelling(name), at)).collect();
        spellings.sort();
        let looks = names().flat_map(|(at, name)| looks(name).map(|look| (look, at)));
        Self {
            spellings,
            looks: looks.rev().collect(),
        }
    }

    fn within(&self, name: &[char], limit: usize) -> Option<usize> {
        let width = name.len() + 1;
        let mut rows = vec![limit + 1; width * (width + limit + 1)];
        for (column, cell) in rows[..width].iter_mut().enumerate() {
            *cell = column;
        }
        descend(&self.spellings, 0, name, limit, &mut rows)
    }
}

/// Searches `names`, which share their first `depth` characters. `rows` starts with the
/// Levenshtein row of that prefix; cells more than `limit` off the diagonal stay above the limit.
fn descend(
    mut names: &[(Vec<char>, usize)],
    depth: usize,
    target: &[char],
    limit: usize,
    rows: &mut [usize],
) -> Option<usize> {
    let (row, deeper) = rows.split_at_mut(target.len() + 1);
    let band = (depth + 1).saturating_sub(limit)..=(depth + 1 + limit).min(target.len());
    while let Some((first, position)) = names.first() {
        let next = first.get(depth);
        let branch;
        (branch, names) = names.split_at(names.partition_point(|it| it.0.get(depth) == next));
        let Some(&next) = next else {
            if row[target.len()] <= limit {
                return Some(*position);
            }
            continue;
        };
        let mut best = usize::MAX;
        for column in band.clone() {
            deeper[column] = match column.checked_sub(1) {
                None => depth + 1,
                Some(left) => (row[left] + usize::from(target[left] != next))
                    .min(row[column] + 1)
                    .min(deeper[left] + 1),
            };
            best = best.min(deeper[column]);
        }
        if best <= limit
            && let Some(found) = descend(branch, depth + 1, target, limit, deeper)
        {
            return Some(found);
        }
    }
    None
}
