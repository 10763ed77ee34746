//! `pinhold identity`: a local SPIFFE authority, and signatures outside a running gateway.

pub mod approve;
mod verify;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use pinhold_config::{SpiffeId, Time};
use pinhold_identity::{Authority, Identity};

use crate::cli::{Exit, Global};
use crate::{context, output};

/// Nothing can revoke a certificate, so none may last long.
const LONGEST_LIFETIME: Duration = Duration::from_hours(31 * 24);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a certificate authority for a trust domain, such as example.org
    Init {
        /// The name that its SPIFFE ids start with
        trust_domain: String,
        #[command(flatten)]
        place: Place,
    },
    /// Write a short-lived certificate and its key into a folder for `[identity]`
    Issue {
        /// A SPIFFE id, or only its path, such as agent/reports
        id: String,
        /// The folder to write
        #[arg(long, value_name = "FOLDER")]
        out: PathBuf,
        /// How long it is valid
        #[arg(long, value_name = "TIME", default_value = "24h")]
        ttl: Time,
        /// A host name or address to add, for clients that check those
        #[arg(long = "host", value_name = "NAME")]
        hosts: Vec<String>,
        /// Keep running, and issue it again each time half of its life has passed
        #[arg(long)]
        renew: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Print the SPIFFE id that this configuration has
    Show,
    /// Show a statement from `pinhold approvals statement`, and sign it as a person
    Approve(approve::Args),
    /// Check the signatures in the output of `pinhold log export`, offline
    Verify(verify::Args),
}

#[derive(clap::Args)]
struct Place {
    /// The authority's folder [default: `authority` in pinhold's home]
    #[arg(long, value_name = "FOLDER")]
    authority: Option<PathBuf>,
}

impl Place {
    fn folder(self) -> anyhow::Result<PathBuf> {
        match self.authority {
            Some(folder) => Ok(folder),
            None => Ok(pinhold_system::data_dir()?.join("authority")),
        }
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    match args.action {
        Action::Init {
            trust_domain,
            place,
        } => {
            let (folder, domain) = (
                place.folder()?,
                trust_domain.trim_start_matches("spiffe://"),
            );
            Authority::create(&folder, domain)?;
            anstream::println!(
                "Made the authority for {domain} in {}. Whoever can read that folder can be anyone \
                 in the domain.\nNext: pinhold identity issue NAME --out FOLDER",
                folder.display()
            );
        }
        Action::Issue {
            id,
            out,
            ttl,
            hosts,
            renew,
            place,
        } => {
            let authority = Authority::open(&place.folder()?)?;
            let id = whole_id(&id, authority.trust_domain())?;
            ensure!(
                (Duration::from_secs(2)..=LONGEST_LIFETIME).contains(&ttl.get()),
                "`--ttl` must be from 2s to 31d; to keep an identity for longer, use `--renew`"
            );
            let issue = || authority.issue(&id, &hosts, ttl.get(), &out);
            issue()?;
            anstream::println!("Issued {id} for {ttl} into {}.", out.display());
            if renew {
                keep_renewing(ttl.get(), issue);
            }
        }
        Action::Show => {
            let identity = Identity::of(&context::load(global)?)?;
            anstream::println!("{}", identity.current()?.svid.id);
        }
        Action::Approve(args) => return approve::run(args),
        Action::Verify(args) => return verify::run(args),
    }
    Ok(Exit::Clean)
}

fn whole_id(typed: &str, domain: &str) -> anyhow::Result<SpiffeId> {
    let whole = match typed.starts_with("spiffe://") {
        true => typed.to_owned(),
        false => format!("spiffe://{domain}/{}", typed.trim_start_matches('/')),
    };
    (whole.parse()).map_err(|cause| anyhow!("`{}` {cause}", pinhold_core::visible(typed)))
}

/// It goes by the wall clock, since a sleep stands still while a laptop does.
fn keep_renewing(lifetime: Duration, issue: impl Fn() -> Result<(), pinhold_identity::Error>) -> ! {
    let mut issued = pinhold_identity::now();
    loop {
        std::thread::sleep((lifetime / 10).min(Duration::from_secs(30)));
        let now = pinhold_identity::now();
        if now.abs_diff(issued) >= lifetime.as_secs() / 2 {
            match issue() {
                Ok(()) => issued = now,
                Err(error) => output::warning(format_args!("could not renew: {error}")),
            }
        }
    }
}
