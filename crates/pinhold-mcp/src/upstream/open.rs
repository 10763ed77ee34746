//! Opens a connection in one given era ("Versioning and Compatibility"). A server that does not
//! speak it yields [`Fault::WrongEra`] and is stopped, since one process serves one era.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::time::{sleep, timeout};

use super::wire::{Transport, Wire};
use super::{CLIENT_INFO, Connection, Fault, Options, Outgoing, Target, child, listen};
use crate::protocol::HANDSHAKE_VERSIONS;
use crate::{Era, MODERN_VERSION, Message, Payload, Shape};

/// After this much silence on `server/discover`, a process is asked something that older servers
/// do answer, to tell one that ignores the question from one that is slow to start.
const NUDGE_AFTER: Duration = Duration::from_secs(1);
const AFTER_NUDGE: Duration = Duration::from_millis(250);

impl Connection {
    pub async fn open(
        target: Target,
        options: Options,
        patience: Duration,
    ) -> Result<Connection, Fault> {
        let starting = async {
            match target {
                Target::Command(command) => child::start(*command, &options),
                Target::StreamableHttp(remote) => super::http::streamable(remote, &options),
                Target::OldSse(remote) => super::http::old_sse(remote, &options).await,
            }
        };
        let wire = timeout(patience, starting)
            .await
            .map_err(|_| Fault::Timeout(patience))??;
        let abandoned = wire.closed.clone().drop_guard();
        let greeting = async {
            match options.era {
                Era::Handshake => initialize(&wire).await,
                Era::Modern => discover(&wire).await,
            }
        };
        let opening = match timeout(patience, greeting)
            .await
            .unwrap_or(Err(Fault::Timeout(patience)))
        {
            Ok(opening) => opening,
            Err(fault) => {
                wire.close().await;
                let unexplained = matches!(fault, Fault::Unsent);
                let fault = wire.cause_of_end().filter(|_| unexplained).unwrap_or(fault);
                return Err(classify(fault, options.era));
            }
        };
        let subscriptions = listen::Subscriptions::default();
        let connection = Connection {
            wire,
            opening,
            subscriptions,
        };
        abandoned.disarm();
        if options.listen {
            connection.start_listening().await;
        }
        Ok(connection)
    }
}

fn classify(fault: Fault, era: Era) -> Fault {
    use StatusCode as S;
    let of_age = match (&fault, era) {
        (Fault::Refused { .. }, _) => true,
        (Fault::Status(S::BAD_REQUEST | S::NOT_FOUND | S::METHOD_NOT_ALLOWED), _) => true,
        (_, Era::Handshake) => false,
        (Fault::Status(status), _) => !matches!(status.as_u16(), 401 | 407 | 429 | 502..=504),
        (Fault::Unreachable(_) | Fault::NeedsLogin(_) | Fault::NoToken { .. }, _) => false,
        // Older servers also meet an unknown method with silence, nonsense or an exit.
        (_, Era::Modern) => true,
    };
    if of_age {
        Fault::WrongEra(Box::new(fault))
    } else {
        fault
    }
}

fn initialize_request(wire: &Wire) -> Outgoing<'static> {
    let params = [
        ("protocolVersion", Payload::string(HANDSHAKE_VERSIONS[0])),
        ("capabilities", wire.capabilities.clone()),
        ("clientInfo", Payload::json(CLIENT_INFO)),
    ];
    Outgoing::own("initialize", params)
}

async fn initialize(wire: &Arc<Wire>) -> Result<Message, Fault> {
    let reply = wire.request(wire.mint(), initialize_request(wire)).await?;
    if reply.shape() == Shape::Error {
        return Err(Fault::refused("initialize", &reply));
    }
    if let Transport::Streamable(http) = &wire.transport {
        // A version that we do not know is still spoken to: the revisions differ in little.
        http.agree(
            &reply
                .text("protocolVersion")
                .unwrap_or(HANDSHAKE_VERSIONS[0].into()),
        );
    }
    match wire
        .send(Payload::notification("notifications/initialized", None))
        .await
    {
        // Stateless servers often reject notifications, and work all the same.
        Ok(()) | Err(Fault::Status(_)) => Ok(reply),
        Err(fault) => Err(fault),
    }
}

async fn discover(wire: &Arc<Wire>) -> Result<Message, Fault> {
    let nudge = async {
        sleep(NUDGE_AFTER).await;
        if let Transport::Mux(mux) = &wire.transport {
            let id = wire.mint();
            let request = initialize_request(wire).encode(id, Era::Handshake, &wire.capabilities);
            if mux
                .request(id, request.message)
                .await
                .is_ok_and(|r| r.shape() == Shape::Result)
            {
                return sleep(AFTER_NUDGE).await;
            }
        }
        std::future::pending().await
    };
    let reply = tokio::select! {
        biased;
        reply = wire.request(wire.mint(), Outgoing::own("server/discover", [])) => reply?,
        () = nudge => return Err(Fault::Timeout(NUDGE_AFTER + AFTER_NUDGE)),
    };
    if reply.shape() == Shape::Error {
        return Err(Fault::refused("server/discover", &reply));
    }
    let versions = reply.get("supportedVersions");
    if !versions.is_some_and(|versions| versions.items().any(|v| v.is_str(MODERN_VERSION))) {
        return Err(Fault::Malformed(format!(
            "it does not list {MODERN_VERSION} as supported"
        )));
    }
    Ok(reply)
}
