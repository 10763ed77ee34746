//! Lists what is taken for a credential in folders of text files, to measure false alarms.
//!
//! `cargo run --release -p pinhold-secrets --example survey -- FOLDER…`
//!
//! It prints the credentials that it finds, so give it public source code.

use std::{collections::BTreeSet, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let mut pending: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let (mut files, mut bytes, mut flagged) = (0, 0, 0);
    let mut distinct = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let kind = path.symlink_metadata()?.file_type();
        if kind.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        } else if kind.is_file()
            && let Ok(text) = String::from_utf8(fs::read(&path)?)
        {
            let found = pinhold_secrets::find(&text);
            files += 1;
            bytes += text.len();
            flagged += usize::from(!found.is_empty());
            for found in found {
                let start = found.range.start;
                if distinct.insert(found.secret(text.as_bytes()).into_owned()) {
                    let before = &text[text.floor_char_boundary(start.saturating_sub(30))..start];
                    let value: String = text[found.range].chars().take(50).collect();
                    println!("{}\t{before:?}\t{value:?}\t{}", found.kind, path.display());
                }
            }
        }
    }
    eprintln!(
        "{files} text files, {} MiB: {} distinct values in {flagged} files",
        bytes >> 20,
        distinct.len()
    );
    Ok(())
}
