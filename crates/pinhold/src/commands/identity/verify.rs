//! Checks the signatures in exported evidence, each as of its record's time, with nothing but the
//! trust domain's authorities.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use pinhold_config::SpiffeId;
use pinhold_core::visible;
use pinhold_identity::signed::{APPROVAL, CALL, Call, VOTES};
use pinhold_identity::{Bundles, Rejection};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::{Exit, Format};
use crate::output::{self, BAD, GOOD, count};

#[derive(clap::Args)]
pub struct Args {
    /// The saved output of `pinhold log export`
    file: PathBuf,
    /// A PEM file with the trust domain's authorities
    #[arg(long, value_name = "FILE")]
    bundle: PathBuf,
    /// The trust domain, such as example.org
    #[arg(long, value_name = "NAME")]
    trust_domain: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Proven {
    agent: SpiffeId,
    call: Call,
    auditors: Vec<SpiffeId>,
    approver: Option<SpiffeId>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let bundles = Bundles::read(&args.trust_domain, &args.bundle)?;
    let (text, name) = (pinhold_system::read_text(&args.file)?, args.file.display());
    let (mut proven, mut refused) = (Vec::new(), Vec::new());
    for (line, number) in text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty())
    {
        let record: Value = serde_json::from_str(line).unwrap_or_default();
        let time = record["time"]
            .as_str()
            .and_then(|it| it.parse::<jiff::Timestamp>().ok());
        let time =
            time.with_context(|| format!("{name}:{number}: not a record of `pinhold log export`"))?;
        if record["detail"].get(CALL).is_some() {
            match check(&bundles, &record, time.as_second().unsigned_abs()) {
                Ok(found) => proven.push(found),
                Err(why) => refused.push((number, why)),
            }
        }
    }
    ensure!(
        proven.len() + refused.len() > 0,
        "{name} holds no signed call"
    );
    if args.format == Format::Json {
        let refused = (refused.iter()).map(|(line, why)| json!({"line": line, "why": why.word()}));
        output::json(&json!({"verified": proven, "refused": refused.collect::<Vec<_>>()}))?;
    } else {
        for Proven {
            agent,
            call,
            auditors,
            approver,
        } in &proven
        {
            let (server, tool) = (visible(&call.server), visible(&call.tool));
            let votes = count(auditors.len(), "vote");
            let approver = approver.as_ref().map(|id| format!(", approved by {id}"));
            let approver = approver.unwrap_or_default();
            anstream::println!(
                "{GOOD}verified{GOOD:#} {agent} called {server}:{tool}, {votes}{approver}"
            );
        }
        for (number, why) in &refused {
            anstream::println!("{BAD}refused{BAD:#}  a signature at {name}:{number}: {why}");
        }
    }
    Ok(if refused.is_empty() {
        Exit::Clean
    } else {
        Exit::Findings
    })
}

fn check(bundles: &Bundles, record: &Value, at: u64) -> Result<Proven, Rejection> {
    fn token(value: &Value) -> Result<&str, Rejection> {
        value.as_str().ok_or(Rejection::Malformed)
    }
    let detail = &record["detail"];
    let call = bundles.open::<Call>(token(&detail[CALL])?, at)?;
    let Call {
        server, tool, pin, ..
    } = &call.statement;
    if record["server"] != *server
        || record["tool"] != *tool
        || record["pin_hash"] != pin.to_string()
    {
        return Err(Rejection::OtherCall);
    }
    let mut auditors = Vec::new();
    for vote in detail[VOTES].as_array().into_iter().flatten() {
        let vote = bundles.open_vote(token(vote)?, &call, at)?;
        if vote.statement.approve && !auditors.contains(&vote.signer) {
            auditors.push(vote.signer);
        }
    }
    let approval = (detail.get(APPROVAL)).map(|it| bundles.open_approval(token(it)?, &call, at));
    Ok(Proven {
        approver: approval.transpose()?.map(|it| it.signer),
        agent: call.signer,
        call: call.statement,
        auditors,
    })
}
