//! One server's way through `pin`: prepare, survey, finish.

use std::borrow::Cow;

use anstream::{print, println};
use anyhow::{Context as _, bail};
use jiff::Timestamp;
use pinhold_config::Config;
use pinhold_core::diff::diff;
use pinhold_core::review::{Inputs, Proposal, Review, Status};
use pinhold_core::{Kind, Pins};
use pinhold_json::Value;
use pinhold_system::user_name;
use pinhold_trust::{Edit, endpoint_of};

use super::select::{self, ENDPOINT, VERSION, label};
use super::{Expiry, Outcome, Session, ask, flags, from, list, package, propose, show, signing};
use crate::commands::scan::opinion;
use crate::output::{self, BOLD, COMMAND, DIM, GOOD, count};

pub struct Job<'a> {
    server: &'a str,
    /// With the package's version moved, if it is to be.
    config: Cow<'a, Config>,
    moved: Option<package::Move>,
    endpoint: Value,
    edit: Edit,
}

impl<'a> Job<'a> {
    /// Everything that must be settled before the server is started or contacted. The inner error
    /// is the outcome for a server that is not to be listed.
    pub fn prepare(
        session: &Session<'_>,
        config: &'a Config,
        server: &'a str,
        offers_versions: bool,
    ) -> anyhow::Result<Result<Self, Outcome>> {
        let args = session.args;
        if config.server(server)?.source.is_some() && args.targets.is_empty() {
            println!("{BOLD}{server}{BOLD:#}: its pins come from a remote source");
            return Ok(Err(Outcome::Unchanged));
        }
        let seen = session.state.serial(server);
        let edit = Edit::open(
            config,
            server,
            &session.trust,
            seen,
            session.signer.as_ref(),
        )?;
        let endpoint = endpoint_of(config.server(server)?);
        let pinned = edit.current().endpoint.clone().unwrap_or_default();
        let is_new = pinned != endpoint;
        if is_new
            && !edit.is_first()
            && !approve_endpoint(session, config, server, &pinned, &endpoint)?
        {
            return Ok(Err(Outcome::Declined));
        }
        let moved = if args.upgrade {
            package::upgrade(config, server)?
        } else if offers_versions && is_new && args.from.is_none() {
            package::offer(config, server, session.asks)?
        } else {
            None
        };
        let config = match &moved {
            Some(moved) => Cow::Owned(moved.preview(config)?),
            None => Cow::Borrowed(config),
        };
        Ok(Ok(Self {
            endpoint: endpoint_of(config.server(server)?),
            server,
            config,
            moved,
            edit,
        }))
    }

    pub fn server(&self) -> &str {
        self.server
    }

    /// Lists the server and works out what needs a decision. It prints nothing.
    pub async fn survey(&self, session: &Session<'_>) -> anyhow::Result<Review> {
        let (config, server) = (&*self.config, self.server);
        let inputs = Inputs {
            current: self.edit.current(),
            listings: &[],
            settings: &session.settings,
            names: &session.names,
            quarantined: &session.state.quarantined(self.edit.current()),
        };
        let mut review = if let Some(path) = &session.args.from {
            let mut manifest = from::read(path, server)?;
            list::hide(config, server, &mut manifest.listing)?;
            from::review(&manifest, inputs)
        } else {
            let listings = list::twice(config, server).await?;
            let inputs = Inputs {
                listings: &listings,
                ..inputs
            };
            Review::new(inputs)
        };
        self.narrow(session, &mut review)?;
        opinion::add_to(config, server, &mut review).await?;
        Ok(review)
    }

    /// Keeps the proposals that the command line is about and the configuration does not hide.
    fn narrow(&self, session: &Session<'_>, review: &mut Review) -> anyhow::Result<()> {
        let (args, server) = (session.args, self.server);
        let pinned = self
            .edit
            .current()
            .iter()
            .map(|it| label(it.kind, &it.name));
        let proposed = review.proposals.iter().map(|it| label(it.kind, &it.name));
        let own = [ENDPOINT, VERSION].map(String::from);
        let labels: Vec<String> = pinned.chain(proposed).chain(own).collect();
        for selector in args.targets.iter().chain(args.decisions()) {
            let known = || labels.iter().any(|label| selector.matches(server, label));
            if selector.is_exact() && selector.is_for(server) && !known() {
                let pin = select::on(&self.config, "pin", server);
                bail!("`{selector}` is neither listed nor pinned; `{pin}` shows what is");
            }
        }
        let settings = self.config.server(server)?;
        review.proposals.retain(|proposal| {
            let label = label(proposal.kind, &proposal.name);
            let named = args.targets.iter().any(|it| it.matches(server, &label));
            let offered = proposal.kind != Kind::Tool || settings.offers(&proposal.name);
            offered && (named || args.targets.is_empty())
        });
        Ok(())
    }

    /// Shows the review, takes the decisions, and signs what was approved.
    pub fn finish(self, session: &mut Session<'_>, mut review: Review) -> anyhow::Result<Outcome> {
        let (args, server, current) = (session.args, self.server, self.edit.current());
        let first = self.edit.is_first();
        if args.propose {
            flags::choose_all(args, server, &mut review);
            let pins = self.build(session, &review)?;
            return propose::write(&self.config, session, current, pins, &review);
        }
        let undecided = self.build(session, &review)?;
        let about = undecided.difference_from(current).server;
        if review.proposals.is_empty() && about.is_empty() {
            let matching = count(review.unchanged, "definition");
            println!("{BOLD}{server}{BOLD:#}: unchanged {DIM}({matching}){DIM:#}");
            return self.not_signed(0);
        }
        print!("{}", show::heading(&undecided, &review, &about));

        let moves_endpoint = current.endpoint.as_ref() != Some(&self.endpoint);
        let signs = if session.asks {
            ask::decide(server, &mut review, !about.is_empty())?
        } else {
            flags::choose(args, server, first, &mut review);
            flags::print(&review, first && args.yes);
            let about_accepted = args.accept.iter().any(|it| it.matches(server, VERSION));
            let wanted = moves_endpoint || args.expires.is_some() || about_accepted;
            review.approves_anything() || (wanted && !about.is_empty() && args.decides_by_flags())
        };
        // Running the new version on the old pins would only put its tools in quarantine.
        let unapproved = |it: &Proposal| it.status == Status::Changed && !it.is_taken();
        let held_back =
            args.upgrade && self.moved.is_some() && review.proposals.iter().any(unapproved);
        let counts = |it: &&Proposal| {
            let harmless = it.kind != Kind::Tool || session.settings.allow_removed_tools;
            !(it.is_taken() || it.status == Status::Removed && harmless)
        };
        let left = review.proposals.iter().filter(counts).count();
        if held_back {
            println!("  The upgrade needs every change approved, so nothing was written.");
            if !session.asks {
                let accept = select::command(&self.config, server, "--upgrade --accept", "*");
                println!("  To approve them: {COMMAND}{accept}{COMMAND:#}");
            }
            return Ok(Outcome::Declined);
        }
        if !signs {
            println!("  Nothing was signed.");
            let wanted = first || moves_endpoint || args.expires.is_some();
            if wanted && !session.asks && !args.decides_by_flags() {
                println!("  There is no terminal to ask on; `--yes` goes ahead without one.");
            }
            flags::print_left(&self.config, args, server, first, &review);
            return self.not_signed(left + usize::from(moves_endpoint || args.expires.is_some()));
        }
        let pins = self.build(session, &review)?;
        let config = self.config.clone();
        self.sign(session, pins)?;
        flags::print_left(&config, args, server, false, &review);
        Ok(Outcome::Pinned { left })
    }

    /// The pins as they would be with the choices made so far.
    fn build(&self, session: &Session<'_>, review: &Review) -> anyhow::Result<Pins> {
        let mut pins = review.apply(self.edit.current());
        pins.endpoint = Some(self.endpoint.clone());
        match session.args.expires {
            Some(Expiry::After(time)) => {
                let start = Timestamp::from_second(session.started.as_second())?;
                pins.expires_at = Some(start.checked_add(time.get())?);
            }
            Some(Expiry::Never) => pins.expires_at = None,
            None => {}
        }
        Ok(pins)
    }

    fn not_signed(&self, left: usize) -> anyhow::Result<Outcome> {
        let expired = warn_if_expired(self.edit.current());
        Ok(match left > 0 || expired {
            true => Outcome::Declined,
            false => Outcome::Unchanged,
        })
    }

    fn sign(self, session: &mut Session<'_>, pins: Pins) -> anyhow::Result<()> {
        let signer = session
            .signer
            .as_ref()
            .context("there is no key to sign with")?;
        if session.trust.is_empty() {
            let path = session.trust.add(&user_name(), &signer.public_key())?;
            println!(
                "  There was no trusted key yet, so yours now is: {}",
                path.display()
            );
        }
        let summary = show::summary(&pins);
        warn_if_expired(&pins);
        let saved = self.edit.commit(pins, signer, &session.trust)?;
        if let Some(moved) = &self.moved {
            moved.save(&self.config)?;
        }
        println!("  {GOOD}Signed{GOOD:#} {}", saved.path.display());
        print!("{summary}");
        signing::conclude(&self.config, self.server, &saved, &mut session.state)
    }
}

fn warn_if_expired(pins: &Pins) -> bool {
    let expired = pins.expires_at.is_some_and(|end| end <= Timestamp::now());
    if expired {
        let server = output::quoted(&pins.server);
        let renew = format!("`pinhold pin {server} --expires TIME`");
        output::warning(format!(
            "the pins of `{}` have expired; renew them with {renew}",
            pins.server
        ));
    }
    expired
}

/// Starting a changed command runs it, so that needs approval before anything is listed.
fn approve_endpoint(
    session: &Session<'_>,
    config: &Config,
    server: &str,
    pinned: &Value,
    endpoint: &Value,
) -> anyhow::Result<bool> {
    if session
        .args
        .accept
        .iter()
        .any(|it| it.matches(server, ENDPOINT))
    {
        return Ok(true);
    }
    println!("{BOLD}{server}{BOLD:#}: its endpoint is not the one that was pinned");
    print!("{}", show::changes(&diff(pinned, endpoint)));
    if session.asks && output::confirm("List it at the new endpoint?")? {
        return Ok(true);
    }
    let accept = select::command(config, server, "--accept", ENDPOINT);
    println!("  It was not contacted. To approve the change: {COMMAND}{accept}{COMMAND:#}");
    Ok(false)
}
