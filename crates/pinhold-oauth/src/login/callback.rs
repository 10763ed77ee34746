//! The loopback listener that the browser returns to (RFC 8252 §7.3).
//!
//! Any page or local user can send it requests, so one without this login's `state` changes
//! nothing, and nothing from a request is written into a reply.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use crate::Error;
use crate::error::shown;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Callback {
    listener: TcpListener,
    address: String,
    state: String,
}

/// The authorization server's answer.
pub(super) struct Answer {
    pub issuer: Option<String>,
    pub code: Result<String, Error>,
}

impl Callback {
    pub(super) async fn listen(port: Option<u16>, state: String) -> Result<Self, Error> {
        let port = port.unwrap_or(0);
        let failed = |cause| {
            Error::Local(format!(
                "cannot listen for the browser on port {port}: {cause}"
            ))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(failed)?;
        Ok(Self {
            address: format!("http://{}/callback", listener.local_addr().map_err(failed)?),
            listener,
            state,
        })
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    pub(super) fn state(&self) -> &str {
        &self.state
    }

    pub(super) async fn wait(&self, pasted: impl Future<Output = Url>) -> Result<Answer, Error> {
        let mut pasted = std::pin::pin!(pasted);
        // Browsers open spare connections and leave them silent, so each is served by itself.
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => {
                    connections.spawn(serve(stream, self.state.clone()));
                }
                Some(served) = connections.join_next() => {
                    if let Ok(Some(answer)) = served {
                        return Ok(answer);
                    }
                }
                url = &mut pasted => {
                    return answer(url.query().unwrap_or_default(), &self.state).ok_or_else(|| {
                        Error::Local("that address is not the answer to this login; start again".into())
                    });
                }
            }
        }
    }
}

async fn serve(stream: TcpStream, state: String) -> Option<Answer> {
    let found = Mutex::new(None);
    let service = hyper::service::service_fn(|request| {
        let answer = answer(request.uri().query().unwrap_or_default(), &state);
        let response = match &answer {
            Some(Answer { code: Ok(_), .. }) => page(
                StatusCode::OK,
                "You can close this tab and return to pinhold.",
            ),
            Some(_) => page(
                StatusCode::OK,
                "The login was refused. pinhold shows the reason in your terminal.",
            ),
            None => page(
                StatusCode::BAD_REQUEST,
                "This is not the login that pinhold is waiting for.",
            ),
        };
        *found.lock() = answer;
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service);
    // The answer counts even if the browser does not stay for the page.
    let _ = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await;
    found.into_inner()
}

fn answer(query: &str, state: &str) -> Option<Answer> {
    let get = |name: &str| {
        let mut pairs = url::form_urlencoded::parse(query.as_bytes());
        pairs
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    };
    let code = match get("error") {
        None => Ok(get("code").filter(|code| !code.is_empty())?),
        Some(code) => Err(Error::Refused {
            what: "the login",
            code: shown(&code),
            description: shown(&get("error_description").unwrap_or_default()),
        }),
    };
    (get("state")? == state).then(|| Answer {
        issuer: get("iss"),
        code,
    })
}

fn page(status: StatusCode, text: &'static str) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static("text/plain; charset=utf-8"),
    );
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
