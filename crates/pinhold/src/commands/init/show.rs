//! What `init` prints. Names and commands come from files that others may have written, and no
//! value that is kept in a client's file is shown.

use std::path::Path;

use anstream::println;
use pinhold_adopt::{Adoption, Entry, Plan, Undone};
use pinhold_config::{Config, Endpoint, Template};
use pinhold_core::visible;

use crate::cli::{Exit, Global};
use crate::context;
use crate::output::{self, BOLD, COMMAND, DIM, GOOD, WARN, count, quoted};

pub fn plan(plan: &Plan, config: &Config, stranded: &[&Entry]) {
    let mut lines: Vec<(&Entry, String)> = Vec::new();
    for adoption in &plan.adoptions {
        let mut line = endpoint(adoption, config);
        if adoption.server != adoption.entry.name() {
            line += &format!("  {DIM}as {}{DIM:#}", adoption.server);
        }
        lines.push((&adoption.entry, line));
    }
    for entry in &plan.guarded {
        let state = match stranded.iter().any(|other| std::ptr::eq(*other, entry)) {
            true => "will be pointed at this pinhold, since its own is gone",
            false => "already behind pinhold",
        };
        lines.push((entry, format!("{DIM}{state}{DIM:#}")));
    }
    let switched_off = format!("{DIM}switched off, so left as it is{DIM:#}");
    lines.extend(
        plan.disabled
            .iter()
            .map(|entry| (entry, switched_off.clone())),
    );
    lines.extend(
        plan.unsupported
            .iter()
            .map(|(entry, why)| (entry, left(&why.to_string()))),
    );
    by_file(lines);
}

pub fn outcome(
    adopted: &[&Adoption],
    unadopted: &[(&Entry, String)],
    config: &Config,
    global: &Global,
) {
    let done = format!("{GOOD}behind pinhold{GOOD:#}");
    let lines = adopted
        .iter()
        .map(|adoption| (&adoption.entry, done.clone()));
    println!();
    by_file(
        lines
            .chain(unadopted.iter().map(|(entry, why)| (*entry, left(why))))
            .collect(),
    );
    if !adopted.is_empty() {
        let command = |words| format!("{COMMAND}{}{COMMAND:#}", context::command(global, words));
        let mut shared: Vec<_> = adopted
            .iter()
            .map(|adoption| &adoption.entry.file)
            .collect();
        shared.retain(|file| file.project().is_some());
        shared.dedup();
        for file in shared {
            output::warning(format_args!(
                "{} now holds paths on this machine; if others use that file, do not commit it",
                file.path.display()
            ));
        }
        println!(
            "Adopted {} into {}, and left {}.",
            count(adopted.len(), "server"),
            config.path().display(),
            unadopted.len()
        );
        println!("Restart your clients, and they go through pinhold.");
        println!("  See what is served:  {}", command("status"));
        println!("  Take pinhold out:    {}", command("init --undo"));
    }
}

pub fn undone(undone: Undone, config: &Path, dry_run: bool) -> Exit {
    let done = if dry_run {
        "would be restored"
    } else {
        "restored"
    };
    let restored = undone
        .restored
        .iter()
        .map(|entry| (entry, format!("{GOOD}{done}{GOOD:#}")));
    let kept = undone
        .left
        .iter()
        .map(|(entry, why)| (entry, left(&why.to_string())));
    by_file(restored.chain(kept).collect());
    if undone.restored.is_empty() && undone.left.is_empty() {
        println!("No client's entry runs pinhold with {}.", config.display());
    } else if !undone.restored.is_empty() && !dry_run {
        println!(
            "Restart your clients. {} and the pins are kept.",
            config.display()
        );
    }
    let is_whole = undone.left.is_empty() && undone.failed.is_empty();
    for error in undone.failed {
        output::error(&error.into());
    }
    if is_whole { Exit::Clean } else { Exit::Failed }
}

fn left(why: &str) -> String {
    format!("{WARN}left as it was:{WARN:#} {}", visible(why))
}

fn by_file(mut lines: Vec<(&Entry, String)>) {
    lines.sort_by_key(|(entry, _)| &entry.file.path);
    for group in lines.chunk_by(|a, b| a.0.file == b.0.file) {
        let file = &group[0].0.file;
        let path = file.path.to_string_lossy();
        println!("{BOLD}{}{BOLD:#}  {}", file.client, visible(&path));
        let width = group
            .iter()
            .map(|(entry, _)| entry.name().chars().count())
            .max();
        for (entry, line) in group {
            let name = visible(entry.name()).to_string();
            println!("  {name:0$}  {line}", width.unwrap_or(0).min(32));
        }
        println!();
    }
}

/// The command or address as `pinhold.toml` will have it.
fn endpoint(adoption: &Adoption, config: &Config) -> String {
    let text = match config.servers[&adoption.server].endpoint() {
        Endpoint::Url { url, .. } => pinhold_secrets::mask(url.as_written()).into_owned(),
        Endpoint::Command {
            command, args, env, ..
        } => {
            // A variable must not hide which program is about to run.
            let program = command.expand_with(|name| adoption.variable(name));
            let mut words = vec![program.unwrap_or_else(|_| command.as_written().to_owned())];
            words.extend(args.iter().map(Template::as_written).map(str::to_owned));
            let words = pinhold_secrets::mask_args(&words);
            let word = |word: &String| match word.contains(char::is_whitespace) || word.is_empty() {
                true => quoted(word).into_owned(),
                false => word.clone(),
            };
            let given = env
                .iter()
                .filter(|(_, value)| !value.as_written().ends_with(":-}"));
            let given = given.map(|(name, _)| format!("{name}=…"));
            Vec::from_iter(given.chain(words.iter().map(word))).join(" ")
        }
    };
    format!("{COMMAND}{}{COMMAND:#}", visible(&text))
}
