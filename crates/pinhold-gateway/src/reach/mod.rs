//! Reaches a configured server: finds a way that it speaks, connects, and reads its lists.

pub mod denials;
pub mod lists;
mod login;
mod spiffe;
pub mod survey;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pinhold_config::{Config, Protocol, Resolved, Server};
use pinhold_mcp::upstream::{Fault, Remote, Target};
use pinhold_mcp::{Era, Limits};
use pinhold_policy::Policy;
use pinhold_sandbox::Witness;

/// How long `server/discover` may go unanswered while another way is left to try.
const PROBE_PROCESS: Duration = Duration::from_secs(10);
const PROBE_HTTP: Duration = Duration::from_secs(3);

/// An era with its transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Way {
    Handshake,
    Modern,
    OldSse,
}

impl Way {
    pub fn era(self) -> Era {
        match self {
            Way::Modern => Era::Modern,
            Way::Handshake | Way::OldSse => Era::Handshake,
        }
    }

    /// The ways that the settings allow, those of `first` in front.
    pub fn allowed(server: &Server, first: Era) -> Vec<Way> {
        let mut ways = match (server.protocol, first) {
            (Protocol::Handshake, _) => vec![Way::Handshake],
            (Protocol::Modern, _) => return vec![Way::Modern],
            (Protocol::Sse, _) => return vec![Way::OldSse],
            (Protocol::Auto, Era::Handshake) => vec![Way::Handshake, Way::Modern],
            (Protocol::Auto, Era::Modern) => vec![Way::Modern, Way::Handshake],
        };
        ways.extend(server.url.is_some().then_some(Way::OldSse));
        ways
    }
}

/// Tries each way until one is not turned down for its era. With `expected`, the first is known
/// to be right, so silence is a slow start and no sign of age.
pub async fn first_spoken<T, F: Future<Output = Result<T, Fault>>>(
    server: &Server,
    ways: &[Way],
    expected: bool,
    attempt: impl Fn(Way, Duration) -> F,
) -> Result<T, Fault> {
    let patience = server.start_timeout.get();
    let probe = if server.url.is_some() {
        PROBE_HTTP
    } else {
        PROBE_PROCESS
    };
    let hurried = ways[0] == Way::Modern && ways.len() > 1 && !expected && probe < patience;
    let mut causes = Vec::new();
    for (position, &way) in ways.iter().enumerate() {
        match attempt(
            way,
            if hurried && position == 0 {
                probe
            } else {
                patience
            },
        )
        .await
        {
            Err(Fault::WrongEra(cause)) => causes.push(*cause),
            outcome => return outcome,
        }
    }
    match causes.swap_remove(0) {
        Fault::Timeout(_) if hurried => attempt(Way::Modern, patience).await,
        cause => Err(cause),
    }
}

/// What all connections to one endpoint share.
#[derive(Default)]
pub struct Route {
    remote: OnceLock<Remote>,
}

impl Route {
    pub fn target(
        &self,
        config: &Config,
        name: &str,
        way: Way,
        policy: &Arc<Policy>,
        witness: Witness,
    ) -> Result<Target, Fault> {
        let remote = match self.remote.get() {
            Some(remote) => remote,
            None => match config.resolve(name).map_err(unreachable)? {
                Resolved::Command(launch) => {
                    let command = pinhold_sandbox::command(config, name, launch, policy, witness);
                    return Ok(Target::Command(Box::new(command.map_err(unreachable)?)));
                }
                Resolved::Url(resolved) => {
                    let authorizer = login::authorizer(config, name).map_err(unreachable)?;
                    let remote = Remote {
                        authorizer: Some(authorizer),
                        ..remote(resolved)?
                    };
                    let remote = spiffe::apply(config, name, remote).map_err(unreachable)?;
                    self.remote.get_or_init(|| remote)
                }
            },
        };
        Ok(match way {
            Way::OldSse => Target::OldSse(remote.clone()),
            _ => Target::StreamableHttp(remote.clone()),
        })
    }
}

fn remote(resolved: pinhold_config::Remote) -> Result<Remote, Fault> {
    let headers = pinhold_system::http::headers(resolved.headers);
    let headers =
        headers.map_err(|name| unreachable(format!("its header {name:?} is not valid HTTP")))?;
    let tls = pinhold_system::tls::client_config(resolved.ca.as_deref()).map_err(unreachable)?;
    Ok(Remote {
        url: resolved.url,
        headers,
        tls: Arc::new(tls),
        authorizer: None,
    })
}

fn unreachable(cause: impl ToString) -> Fault {
    Fault::Unreachable(cause.to_string())
}

pub fn limits(config: &Config) -> Limits {
    Limits {
        message: config.limits.message.get(),
        nesting: config.limits.nesting,
    }
}

pub fn pinned_era(era: Era) -> pinhold_core::Era {
    match era {
        Era::Handshake => pinhold_core::Era::Handshake,
        Era::Modern => pinhold_core::Era::Modern,
    }
}

/// A fault for the operator to read, with the server's own last words masked and made visible.
pub fn describe(fault: &Fault) -> String {
    let words = pinhold_secrets::mask(fault.last_words());
    let lines: Vec<&str> = words
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    match lines[lines.len().saturating_sub(5)..].join("\n") {
        last if last.is_empty() => fault.to_string(),
        last => format!("{fault}, saying: {}", pinhold_core::visible_lines(&last)),
    }
}
