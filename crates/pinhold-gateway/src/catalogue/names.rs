//! Names on the merged endpoint: `SERVER__NAME`, cut to what every client accepts.
//!
//! A name depends on nothing but its own server and tool, so it never changes as others come and
//! go. What had to be altered ends in a hash of the original, so two names never merge into one.

use pinhold_config::Server;
use pinhold_core::{Digest, Kind};

const JOINT: &str = "__";
/// Clients allow about 60 characters, and add a prefix of their own.
const LONGEST_NAME: usize = 40;
const LONGEST_PREFIX: usize = 24;

pub fn prefix(name: &str, server: &Server) -> String {
    let wanted = server.alias.as_deref().unwrap_or(name);
    if !wanted.contains(JOINT) && !wanted.ends_with('_') && fits(wanted, LONGEST_PREFIX) {
        return wanted.to_owned();
    }
    hashed(wanted, LONGEST_PREFIX - 8, 4, '-').replace('_', "-")
}

pub fn prefix_of(merged: &str) -> Option<&str> {
    merged.split_once(JOINT).map(|(prefix, _)| prefix)
}

pub fn merged(prefix: &str, server: &Server, kind: Kind, name: &str) -> String {
    if let Some(alias) = server.aliases.get(name).filter(|_| kind == Kind::Tool) {
        return alias.clone();
    }
    let room = LONGEST_NAME - prefix.len() - JOINT.len();
    match fits(name, room) {
        true => format!("{prefix}{JOINT}{name}"),
        false => format!("{prefix}{JOINT}{}", hashed(name, room, 8, '_')),
    }
}

fn is_accepted(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn fits(name: &str, room: usize) -> bool {
    name.len() <= room && name.chars().all(is_accepted)
}

fn hashed(name: &str, room: usize, digits: usize, filler: char) -> String {
    let plain = name.chars().map(|character| {
        if is_accepted(character) {
            character
        } else {
            filler
        }
    });
    let stem: String = plain.take(room - digits - 1).collect();
    let digest = Digest::of(name.as_bytes()).to_string();
    format!("{stem}{filler}{}", &digest[digest.len() - digits..])
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn awkward_names_stay_apart_fit_and_lead_back_to_their_server() {
        let (long, server) = ("x".repeat(70), Server::default());
        let mut seen = HashSet::new();
        for name in ["a", "a_", "a__b", "a b", "a.b", "é", &long] {
            let prefix = prefix(name, &server);
            for tool in [
                "c",
                "_c",
                "b__c",
                "b.c",
                "b/c",
                "b_c",
                &long,
                &format!("{long}y"),
            ] {
                let merged = merged(&prefix, &server, Kind::Tool, tool);
                assert!(fits(&merged, LONGEST_NAME), "{merged}");
                assert_eq!(prefix_of(&merged), Some(&*prefix));
                assert!(seen.insert(merged));
            }
        }
        assert!(seen.contains("a__b_c"));
    }
}
