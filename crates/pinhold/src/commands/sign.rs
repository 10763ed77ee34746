//! `pinhold sign`: shows pins as they stand, or a proposed candidate, and adds a signature.
//!
//! What is shown is everything that differs from pins which did verify; with none to go by, all.

use std::fmt::Write;

use anstream::{print, println};
use anyhow::bail;
use pinhold_config::Config;
use pinhold_core::{Kind, Pin, Pins, Settings, visible};
use pinhold_scan::Context;
use pinhold_trust::{Edit, PinFile, Saved, Signer, Trust};

use super::pin::select::label;
use super::pin::signing::{self, KeyArgs};
use super::pin::state::State;
use super::pin::{propose, show};
use crate::cli::{Exit, Global};
use crate::context;
use crate::output::{self, BAD, BOLD, DIM, GOOD, WARN};

#[derive(clap::Args)]
pub struct Args {
    /// The servers whose pins to sign; all that have pins if left out
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    /// Sign without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    key: KeyArgs,
}

struct Signing<'a> {
    config: &'a Config,
    trust: Trust,
    signer: Signer,
    settings: Settings,
    state: State,
    yes: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let mut servers = context::servers(&config, &args.servers)?;
    if args.servers.is_empty() {
        servers.retain(|server| {
            let proposed = !matches!(propose::read(&config, server), Ok(None));
            let pinned = PinFile::new(&config, server).path().exists();
            config.servers[server].source.is_none() && (proposed || pinned)
        });
    }
    if servers.is_empty() {
        bail!("there are no pins to sign; make them with `pinhold pin`");
    }
    let mut signing = Signing {
        config: &config,
        trust: signing::trust(&config)?,
        signer: args.key.signer()?,
        settings: pinhold_trust::settings_of(&config)?,
        state: State::open(&config)?,
        yes: args.yes,
    };
    signing.signer.check_trusted(&signing.trust)?;
    let exits = servers.iter().map(|server| {
        signing.server(server).unwrap_or_else(|error| {
            output::error(&error);
            Exit::Failed
        })
    });
    Ok(exits.max().unwrap_or(Exit::Clean))
}

impl Signing<'_> {
    fn server(&mut self, server: &str) -> anyhow::Result<Exit> {
        let seen = self.state.serial(server);
        if let Some(candidate) = propose::read(self.config, server)? {
            let edit = Edit::open(self.config, server, &self.trust, seen, Some(&self.signer))?;
            if candidate.serial > edit.current().serial {
                return self.candidate(edit, candidate);
            }
            output::warning(format!(
                "the candidate for `{server}` is older than its pins, and is ignored"
            ));
        }
        let edit = Edit::dangerous_open_unverified(self.config, server, seen)?;
        let Some(signed) = edit.signed() else {
            return Ok(Exit::Clean);
        };
        let signers = signed.signers(&self.trust);
        let own = self.signer.fingerprint();
        let renewal = edit.needs_new_serial();
        if renewal.is_none() && signers.iter().flatten().any(|key| key.fingerprint == own) {
            println!("{BOLD}{server}{BOLD:#}: you have signed these pins already");
            return Ok(Exit::Clean);
        }
        let standing = match &signers {
            Ok(keys) => {
                let names: Vec<&str> = keys.iter().map(|key| &*key.name).collect();
                format!("are signed by {}", visible(&names.join(", ")))
            }
            Err(reason) => reason.to_string(),
        };
        println!("{BOLD}{server}{BOLD:#}: the pins {standing}");
        if let Some(reason) = renewal {
            println!("  {WARN}They {reason}.{WARN:#} Signing gives them a new serial.");
        }
        let before = pinhold_trust::last_approved(self.config, server, &self.trust, signed);
        let serial = edit.current().serial;
        let before = before.filter(|before| before.serial >= seen || serial == seen);
        match &before {
            Some(before) => println!(
                "  Changes since the committed pins of {}:",
                before.approved_at
            ),
            None => println!("  All that they approve:"),
        }
        let before = before.unwrap_or_else(|| Pins::empty(server));
        if !self.agrees(edit.current(), &before)? {
            return Ok(Exit::Findings);
        }
        let saved = edit.cosign(&self.signer, &self.trust)?;
        self.conclude(server, &saved)
    }

    fn candidate(&mut self, edit: Edit, mut pins: Pins) -> anyhow::Result<Exit> {
        let server = pins.server.clone();
        println!(
            "{BOLD}{server}{BOLD:#}: proposed by {}",
            visible(&pins.approved_by)
        );
        // Approval dates from the signature, whatever the unsigned file says.
        let difference = pins.difference_from(edit.current());
        let touched = difference.changed.iter().map(|it| it.pin);
        let touched = touched
            .chain(difference.added)
            .map(|it| (it.kind, it.name.clone()));
        let touched: std::collections::BTreeSet<_> = touched.collect();
        for pin in pins.iter_mut() {
            let same = !touched.contains(&(pin.kind, pin.name.clone()));
            let before = edit.current().get(pin.kind, &pin.name).filter(|_| same);
            pin.approved = before.map_or(0, |before| before.approved);
        }
        if !self.agrees(&pins, edit.current())? {
            return Ok(Exit::Findings);
        }
        let saved = edit.commit(pins, &self.signer, &self.trust)?;
        propose::remove(self.config, &server)?;
        self.conclude(&server, &saved)
    }

    fn agrees(&self, pins: &Pins, before: &Pins) -> anyhow::Result<bool> {
        print!("{}", difference(pins, before, &self.settings));
        let question = format!("Sign the pins of `{}`?", pins.server);
        let agreed = self.yes || output::confirm(&question)?;
        match (agreed, output::interactive()) {
            (true, _) => {}
            (false, true) => println!("  Nothing was signed."),
            (false, false) => println!("  Nothing was signed. Without a terminal, add --yes."),
        }
        Ok(agreed)
    }

    fn conclude(&mut self, server: &str, saved: &Saved) -> anyhow::Result<Exit> {
        println!("  {GOOD}Signed{GOOD:#} {}", saved.path.display());
        signing::conclude(self.config, server, saved, &mut self.state)?;
        Ok(Exit::Clean)
    }
}

/// With the scanner's findings, whether or not the file says that they were accepted.
fn difference(pins: &Pins, before: &Pins, settings: &Settings) -> String {
    let context = Context::new(&pins.server, pins.iter().map(|pin| &pin.name));
    let findings = |pin: &Pin| -> String {
        let scan = |variant: &pinhold_core::Variant| {
            show::findings(&pinhold_core::findings(
                &settings.scanner,
                &variant.definition,
                &context,
            ))
        };
        pin.variants().map(scan).collect()
    };
    let name = |pin: &Pin| visible(&label(pin.kind, &pin.name)).to_string();
    let difference = pins.difference_from(before);
    let mut out = show::about(before, &difference.server);
    for pin in difference.added {
        let _ = write!(out, "  {GOOD}+ {}{GOOD:#}", name(pin));
        if pin.kind == Kind::Tool {
            out += &show::class(pin.class, &pin.class_reason);
        }
        out.push('\n');
        for (index, variant) in pin.variants().enumerate() {
            if index > 0 {
                let _ = writeln!(out, "    {DIM}or:{DIM:#}");
            }
            out += &show::definition(&variant.definition);
            out += &show::leeway(variant);
        }
        out += &findings(pin);
    }
    let changed = &difference.changed;
    let labels: Vec<String> = changed
        .iter()
        .map(|it| label(it.pin.kind, &it.pin.name))
        .collect();
    let (repeated, own) = show::repeated(&labels, changed.iter().map(|it| &it.changes[..]));
    out += &repeated;
    for (change, own) in changed.iter().zip(own) {
        let body = show::changes(own) + &findings(change.pin);
        if !body.is_empty() {
            let _ = write!(out, "  {WARN}~ {}{WARN:#}\n{body}", name(change.pin));
        }
    }
    for pin in difference.removed {
        let _ = writeln!(out, "  {BAD}- {}{BAD:#}", name(pin));
    }
    for pin in difference.renewed {
        let _ = writeln!(
            out,
            "  {WARN}! {}{WARN:#}  approved again, which lifts a quarantine",
            name(pin)
        );
    }
    out
}
