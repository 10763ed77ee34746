//! `pinhold login`: OAuth to a remote server.

use anyhow::{Context, ensure};
use pinhold_config::Time;
use pinhold_oauth::{Account, LoggedIn, Login};
use pinhold_system::desktop;
use pinhold_system::keyring::Place;
use url::Url;

use crate::cli::{Exit, Global, block_on};
use crate::context;
use crate::output::{self, COMMAND, GOOD};

#[derive(clap::Args)]
pub struct Args {
    /// A server with a `url`
    server: String,
    /// Print the login page's address without opening it
    #[arg(long)]
    no_browser: bool,
    /// How long to wait for the browser
    #[arg(long, default_value = "5m", value_name = "TIME")]
    timeout: Time,
    /// Revoke and forget the login
    #[arg(long, conflicts_with = "no_browser")]
    logout: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let server = &args.server;
    let account = Account::of(&context::load(global)?, server)?;
    if args.logout {
        match block_on(async { Ok(Login::end(&account).await?) })? {
            None => anstream::println!("There was no login to {server}."),
            Some(true) => anstream::println!("Logged out of {server}, and revoked its token."),
            Some(false) => anstream::println!(
                "Logged out of {server}. Its token could not be revoked, so it stays valid until it expires."
            ),
        }
        return Ok(Exit::Clean);
    }
    ensure!(
        !account.has_own_header(),
        "`{server}` sends its own Authorization header; remove that from its `headers` to use a login"
    );
    let login = block_on(async {
        match account.is_machine() {
            true => Ok(Login::as_machine(&account).await?),
            false => in_browser(account, &args).await,
        }
    });
    report(
        server,
        &login.with_context(|| format!("cannot log in to `{server}`"))?,
    );
    Ok(Exit::Clean)
}

async fn in_browser(account: Account, args: &Args) -> anyhow::Result<LoggedIn> {
    let login = Login::begin(account).await?;
    let page = login.page();
    anstream::eprintln!(
        "To log in to {}, open:\n\n  {COMMAND}{page}{COMMAND:#}\n",
        args.server
    );
    if !args.no_browser && desktop::open_in_browser(page.as_str()).is_err() {
        output::warning("no browser could be started; open that address yourself");
    }
    let finished = tokio::time::timeout(args.timeout.get(), login.finish(pasted_address())).await;
    Ok(finished
        .ok()
        .with_context(|| format!("the browser did not come back within {}", args.timeout))??)
}

/// Over SSH the browser cannot reach our listener, but its address bar holds the answer.
async fn pasted_address() -> Url {
    let question = "If the browser is on another machine, paste the address that it ends on:";
    while let Ok(Ok(Some(line))) = tokio::task::spawn_blocking(|| output::ask(question)).await {
        if let Ok(url) = Url::parse(&line) {
            return url;
        }
    }
    std::future::pending().await
}

fn report(server: &str, login: &LoggedIn) {
    let place = match &login.place {
        Place::Keyring => "the system's keyring".into(),
        Place::File(path) => path.display().to_string(),
    };
    if output::interactive() {
        anstream::eprintln!();
    }
    anstream::println!(
        "{GOOD}Logged in{GOOD:#} to {server} through {}. The token is in {place}.",
        login.issuer
    );
    if !login.renews {
        output::warning(
            "no refresh token was issued, so you must log in again when this token expires",
        );
    }
}
