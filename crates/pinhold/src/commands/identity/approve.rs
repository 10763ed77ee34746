//! A person's signature on a held call. It is made on their own machine, from a statement that
//! holds the arguments themselves, so that what they read is what they sign.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use pinhold_config::Config;
use pinhold_core::{visible, visible_lines};
use pinhold_gateway::SIGNED_APPROVALS;
use pinhold_identity::signed::{self, Approval, Call};
use pinhold_identity::{Identity, Rejection, now};
use pinhold_json::{Doc, MAX_DEPTH, Raw, Value};
use pinhold_store::Store;

use crate::cli::Exit;
use crate::output;

const VERSION: u64 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The statement
    file: PathBuf,
    /// The folder with your own identity
    #[arg(long, value_name = "FOLDER")]
    identity: PathBuf,
    /// Sign without asking
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let identity = Identity::in_folder(&args.identity)?;
    let (approval, arguments) =
        read(pinhold_system::read_text(&args.file)?).with_context(|| {
            let file = args.file.display();
            format!("{file} is not a statement; save one from `pinhold approvals statement ID`")
        })?;
    let Approval { sub, call } = &approval;
    let (server, tool) = (visible(&call.server), visible(&call.tool));
    anstream::eprintln!(
        "{sub} asks to call {server}:{tool}, through {}, with:",
        call.aud
    );
    anstream::eprintln!("{}", visible_lines(&arguments.pretty()));
    if !args.yes {
        ensure!(
            output::interactive(),
            "there is no terminal to ask in; give --yes to sign"
        );
        if !output::confirm("Sign this one call?")? {
            return Ok(Exit::Findings);
        }
    }
    let signed = (identity.current()?.svid).sign(approval, now(), signed::LIFETIME)?;
    anstream::println!("{}", signed.token);
    Ok(Exit::Clean)
}

/// What there is to sign for a pending request.
pub async fn statement(config: &Config, store: &Store, id: &str) -> anyhow::Result<String> {
    let held = store.approval(id).await?;
    let request = &held.request;
    let arguments = held.arguments.context("the request is no longer pending")?;
    let agent = config
        .agent(&request.agent)
        .and_then(|it| it.spiffe_id.as_ref());
    let agent =
        agent.context("the request's agent has no `spiffe_id`, so its calls are not signed")?;
    let own = Identity::of(config)?.current()?;
    let audience = signed::audience(config.server(&request.server)?, &own);
    let members = [
        ("v", serde_json::json!(VERSION).into()),
        ("sub", agent.as_str().into()),
        ("aud", audience.as_str().into()),
        ("server", request.server.as_str().into()),
        ("tool", request.tool.as_str().into()),
        ("pin", request.pin_hash.to_string().as_str().into()),
        ("arguments", Value::parse(arguments.as_bytes())?),
    ];
    Ok(Value::object(members).to_string())
}

/// Keeps a person's signature for the request's call. Where one is needed, there must be one.
pub async fn attach(
    config: &Config,
    store: &Store,
    id: &str,
    token: Option<&str>,
) -> anyhow::Result<()> {
    let Some(token) = token.map(str::trim) else {
        let request = store.approval(id).await?.request;
        let (calls, class) = (&config.signed_approvals.calls, Some(request.class));
        ensure!(
            !calls.covers(&request.server, &request.tool, class),
            "this call needs a person's signature: save `pinhold approvals statement {id}`, sign \
             it with `pinhold identity approve`, and give the result as --signature"
        );
        return Ok(());
    };
    let (wanted, _) = read(statement(config, store, id).await?)?;
    let own = Identity::of(config)?.current()?;
    let checked = own
        .bundles
        .open::<Approval>(token, now())
        .and_then(|found| {
            if found.statement != wanted {
                return Err(Rejection::OtherCall);
            }
            let allowed = config.signed_approvals.approvers.contains(&found.signer);
            allowed.then_some(found).ok_or(Rejection::Unknown)
        });
    let found = checked.map_err(|why| anyhow!("the signature is refused: {why}"))?;
    let lifetime = Duration::from_secs(found.expires.saturating_sub(now()));
    Ok(store
        .put(SIGNED_APPROVALS, id, token, Some(lifetime))
        .await?)
}

fn read(text: String) -> anyhow::Result<(Approval, Value)> {
    let doc = Doc::parse(text.into(), MAX_DEPTH)?;
    let member = |key: &str| {
        doc.root()
            .get(key)
            .with_context(|| format!("it has no `{key}`"))
    };
    let text = |key| anyhow::Ok(member(key)?.as_str().unwrap_or_default().into_owned());
    let id = |key| {
        text(key)?
            .parse()
            .map_err(|cause| anyhow!("`{key}` {cause}"))
    };
    let version = doc.root().get("v").and_then(Raw::as_u64);
    ensure!(version == Some(VERSION), "it is not of version {VERSION}");
    let call = Call {
        aud: id("aud")?,
        server: text("server")?,
        tool: text("tool")?,
        pin: text("pin")?.parse()?,
        args: signed::hash_arguments(Some(member("arguments")?)),
    };
    let sub = id("sub")?;
    Ok((Approval { sub, call }, member("arguments")?.to_value()?))
}
