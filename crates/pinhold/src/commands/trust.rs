//! `pinhold trust`: the keys whose signatures make pins good.

use std::path::PathBuf;

use anstream::println;
use anyhow::{Context as _, bail};
use pinhold_config::Config;
use pinhold_core::visible;
use pinhold_system::{read_text, user_name};
use pinhold_trust::{PinFile, Signer, Trust, TrustedKey};
use serde_json::json;

use super::pin::{select, signing};
use crate::cli::{Exit, Format, Global};
use crate::context;
use crate::output::{self, COMMAND, count};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the trusted keys, and the pins that each has signed
    List {
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Trust an SSH or OpenPGP public key
    Add {
        /// An SSH .pub file, or the output of `gpg --armor --export`
        #[arg(value_name = "FILE", required_unless_present = "personal")]
        file: Option<PathBuf>,
        /// Trust your own pinhold key, making it if need be
        #[arg(long, conflicts_with = "file")]
        personal: bool,
        /// What evidence calls its holder [default: the file's name, or yours]
        #[arg(long)]
        name: Option<String>,
    },
    /// Stop trusting a key, in running gateways too
    Remove {
        /// Its name or fingerprint, as `pinhold trust list` shows them
        key: String,
    },
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let trust = signing::trust(&config)?;
    match args.action {
        None => list(&config, &trust, Format::Text),
        Some(Action::List { format }) => list(&config, &trust, format),
        Some(Action::Add { file, name, .. }) => add(trust, file, name),
        Some(Action::Remove { key }) => remove(&config, &trust, &key),
    }
}

/// Each server that has a pin file, with the trusted keys that signed it.
fn signers<'a>(config: &'a Config, trust: &Trust) -> Vec<(&'a str, Vec<TrustedKey>)> {
    let signed = config.servers.keys().filter_map(|server| {
        let signed = PinFile::new(config, server).read().ok()?;
        Some((server.as_str(), signed.signers(trust).unwrap_or_default()))
    });
    signed.collect()
}

fn list(config: &Config, trust: &Trust, format: Format) -> anyhow::Result<Exit> {
    let signers = signers(config, trust);
    let signed_by = |key: &TrustedKey| -> Vec<&str> {
        let has = |keys: &[TrustedKey]| keys.iter().any(|it| it.fingerprint == key.fingerprint);
        signers
            .iter()
            .filter(|it| has(&it.1))
            .map(|it| it.0)
            .collect()
    };
    if format == Format::Json {
        let keys = trust.keys().iter().map(|key| {
            json!({
                "name": key.name,
                "file": key.file,
                "fingerprint": key.fingerprint,
                "comment": key.comment,
                "problem": key.problem(),
                "signed": signed_by(key),
            })
        });
        let keys: Vec<_> = keys.collect();
        output::json(&json!({"dir": trust.dir(), "threshold": trust.threshold(), "keys": keys}))?;
        return Ok(Exit::Clean);
    }
    let rows = trust.keys().iter().map(|key| {
        let signed = key.problem().unwrap_or_else(|| signed_by(key).join(", "));
        [&key.name, &key.fingerprint, &key.comment, &signed].map(|it| visible(it).to_string())
    });
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        output::table(["NAME", "FINGERPRINT", "COMMENT", "HAS SIGNED"], &rows);
    }
    let (keys, needed) = (
        count(rows.len(), "key"),
        count(trust.threshold(), "signature"),
    );
    println!("{keys} in {}; pins need {needed}.", trust.dir().display());
    Ok(Exit::Clean)
}

fn add(mut trust: Trust, file: Option<PathBuf>, name: Option<String>) -> anyhow::Result<Exit> {
    let (text, usual_name, origin) = match &file {
        Some(file) => {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            (read_text(file)?, stem.into_owned(), file.clone())
        }
        None => (
            Signer::personal()?.public_key(),
            user_name(),
            Signer::personal_path()?,
        ),
    };
    let unusable = |cause| anyhow::anyhow!("cannot trust {}: {cause}", origin.display());
    let keys = TrustedKey::parse("", &text).map_err(unusable)?;
    if let Some(problem) = keys.iter().find_map(TrustedKey::problem) {
        return Err(unusable(problem));
    }
    if keys.iter().all(|key| trust.has(&key.fingerprint)) {
        let folder = trust.dir().display();
        println!("That key is trusted already. To update it, replace its file in {folder}.");
        return Ok(Exit::Clean);
    }
    let path = trust.add(&name.unwrap_or(usual_name), &text)?;
    for key in keys {
        println!("Trusted {} {}", key.fingerprint, visible(&key.comment));
    }
    println!(
        "It is in {}. A running gateway takes it at a restart or on SIGHUP.",
        path.display()
    );
    Ok(Exit::Clean)
}

fn remove(config: &Config, trust: &Trust, wanted: &str) -> anyhow::Result<Exit> {
    let is_wanted = |key: &&TrustedKey| {
        [&key.name, &key.file, &key.fingerprint]
            .iter()
            .any(|it| *it == wanted)
    };
    let unknown = || {
        format!(
            "no trusted key is called `{}`; see `pinhold trust list`",
            visible(wanted)
        )
    };
    let key = trust.keys().iter().find(is_wanted).with_context(unknown)?;
    let others = || {
        trust
            .keys()
            .iter()
            .filter(|it| it.fingerprint != key.fingerprint)
    };
    if others().any(|it| is_wanted(&it)) {
        bail!(
            "several keys are called `{}`; give the fingerprint",
            visible(wanted)
        );
    }
    // The same key may be in several files, and any one of them would keep it trusted.
    let copies = trust
        .keys()
        .iter()
        .filter(|it| it.fingerprint == key.fingerprint);
    let mut files: Vec<&String> = copies.map(|it| &it.file).collect();
    files.dedup();
    if let Some(shared) = others().find(|it| files.contains(&&it.file)) {
        let path = trust.dir().join(&shared.file);
        bail!(
            "{} holds other keys too; remove this one from it by hand",
            path.display()
        );
    }
    let before = signers(config, trust);
    for path in files.iter().map(|file| trust.dir().join(file)) {
        std::fs::remove_file(&path).map_err(pinhold_system::Error::io("remove", &path))?;
        println!("Removed {}", path.display());
    }
    for (server, keys) in before {
        let left = keys
            .iter()
            .filter(|it| it.fingerprint != key.fingerprint)
            .count();
        if left < keys.len() && left < trust.threshold() {
            let sign = select::on(config, "sign", server);
            println!(
                "`{server}` is not served until a trusted key signs: {COMMAND}{sign}{COMMAND:#}"
            );
        }
    }
    Ok(Exit::Clean)
}
