//! Streamable HTTP towards clients, in both eras.

mod accept;
mod body;
mod origin;
mod passport;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ALLOW, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper::body::Incoming;

pub use accept::{Connections, serve};
pub use body::{Body, Response, plain};
pub use origin::Origins;
use sessions::{Session, Sessions};

use super::front::is_modern;
use super::{Client, Front, Scope};
use crate::collect::{Unread, collect};
use crate::lines::Salvage;
use crate::protocol::HANDSHAKE_VERSIONS;
use crate::{Invalid, Message, Payload, RpcError, Shape, code, mirror};

const UPLOAD_TIME: Duration = Duration::from_secs(60);

/// The MCP endpoint, behind whatever routing and authentication found the [`Scope`].
pub struct Endpoint {
    front: Front,
    sessions: Sessions,
}

struct Refusal(StatusCode, RpcError);

impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Refusal {
        Refusal(StatusCode::BAD_REQUEST, error)
    }
}

impl Refusal {
    fn new(status: StatusCode, message: impl AsRef<str>) -> Refusal {
        Refusal(status, RpcError::new(code::INVALID_REQUEST, message))
    }

    fn reply(self, id: Option<&[u8]>) -> Response {
        body::json(self.0, Payload::reply(id.unwrap_or(b"null"), &Err(self.1)))
    }
}

/// Who sent a message, and the session if it has one.
struct Sender {
    client: Arc<Client>,
    session: Option<Arc<Session>>,
    new_session: Option<HeaderValue>,
}

impl Endpoint {
    pub fn new(front: Front) -> Endpoint {
        let sessions = Sessions::new(front.handler.clone());
        Endpoint { front, sessions }
    }

    /// Lets every endpoint that has this key take up the sessions of the others.
    pub fn share_sessions(&mut self, key: [u8; 32]) {
        super::client::mint_apart();
        self.sessions.passports = Some(passport::Passports::new(key));
    }

    /// Ends idle sessions and unanswered questions. Call it every few seconds.
    pub fn sweep(&self) {
        self.front.sweep();
        self.sessions.sweep();
    }

    /// Ends the streams that belong to no request, so that connections can drain.
    pub fn close_streams(&self) {
        self.sessions.close_streams();
    }

    pub async fn respond(&self, scope: Scope, request: http::Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let has_session = || head.headers.contains_key(mirror::SESSION);
        let response = match head.method {
            Method::POST => return self.post(scope, head.headers, body).await,
            Method::GET if has_session() => self
                .sessions
                .find(&scope, &head.headers)
                .map(body::standalone),
            Method::DELETE if has_session() => self
                .sessions
                .end(&scope, &head.headers)
                .map(|()| body::empty(StatusCode::OK)),
            _ => {
                let message = "this is an MCP endpoint: POST a JSON-RPC message to it";
                let mut response =
                    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message).reply(None);
                response
                    .headers_mut()
                    .insert(ALLOW, HeaderValue::from_static("POST"));
                Ok(response)
            }
        };
        response.unwrap_or_else(|refusal| refusal.reply(None))
    }

    async fn post(&self, scope: Scope, headers: HeaderMap, body: Incoming) -> Response {
        let limits = self.front.handler.limits();
        let bytes = match Self::read(&headers, body, limits.message).await {
            Ok(bytes) => bytes,
            Err(refusal) => return refusal.reply(None),
        };
        let message = match Message::parse(bytes.clone(), limits) {
            Ok(message) => message,
            Err(invalid) => {
                return Refusal::from(RpcError::from(&invalid))
                    .reply(Salvage::of(&bytes).id.as_deref());
            }
        };
        if message.shape() != Shape::Request {
            return self
                .deliver(&scope, &headers, message)
                .unwrap_or_else(|r| r.reply(None));
        }
        let sender = match self.sender(&scope, &headers, &message) {
            Ok(sender) => sender,
            Err(refusal) => return refusal.reply(message.id().map(|id| id.bytes())),
        };
        let can_stream = headers.get_all(ACCEPT).iter().any(|accepted| {
            accepted
                .to_str()
                .is_ok_and(|accepted| accepted.contains(body::EVENT_STREAM))
        });
        let calls = sender.session.as_ref().map(|session| &session.client.calls);
        let exchange = self
            .front
            .start(sender.client, message, Some(headers), calls);
        let mut response = body::answer(exchange, can_stream).await;
        if let Some(id) = sender.new_session {
            response.headers_mut().insert(mirror::SESSION, id);
        }
        response
    }

    async fn read(headers: &HeaderMap, body: Incoming, limit: usize) -> Result<Bytes, Refusal> {
        // A web page can post other types across origins without asking the browser first.
        if !crate::collect::has_type(headers, "application/json") {
            let message = format!("set the `{CONTENT_TYPE}` header to `application/json`");
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        match tokio::time::timeout(UPLOAD_TIME, collect(body, limit)).await {
            Ok(Ok(bytes)) => Ok(bytes),
            Ok(Err(Unread::TooLarge)) => Err(Refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                (&Invalid::TooLarge(limit)).into(),
            )),
            Ok(Err(Unread::Broken)) | Err(_) => Err(Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "the request's body did not arrive",
            )),
        }
    }

    fn sender(
        &self,
        scope: &Scope,
        headers: &HeaderMap,
        request: &Message,
    ) -> Result<Sender, Refusal> {
        let version = headers.get(mirror::VERSION).map(HeaderValue::as_bytes);
        let old_header =
            version.is_none_or(|v| HANDSHAKE_VERSIONS.iter().any(|k| k.as_bytes() == v));
        let greets = request.method() == "initialize";
        let alone = |client| Sender {
            client,
            session: None,
            new_session: None,
        };

        if is_modern(request) || !(old_header || greets) {
            let version = version.ok_or_else(|| mirror::mismatch(&mirror::VERSION))?;
            let client = self
                .front
                .modern(scope, request.get("_meta"), Some(version), None)?;
            mirror::check(headers, request, true)?;
            return Ok(alone(client));
        }
        mirror::check(headers, request, false)?;
        let (session, new_session) = if greets {
            let client = self.front.greet(scope, request, super::client::mint())?;
            self.sessions
                .open(client)
                .map(|(session, id)| (session, Some(id)))?
        } else if headers.contains_key(mirror::SESSION) {
            (self.sessions.find(scope, headers)?, None)
        } else {
            return Ok(alone(self.front.stranger(scope, None)?));
        };
        Ok(Sender {
            client: session.client.clone(),
            session: Some(session),
            new_session,
        })
    }

    /// Takes a notification, or the answer to a question. Without a session, neither has a meaning.
    fn deliver(
        &self,
        scope: &Scope,
        headers: &HeaderMap,
        message: Message,
    ) -> Result<Response, Refusal> {
        if headers.contains_key(mirror::SESSION) {
            let session = self.sessions.find(scope, headers)?;
            if message.is_reply() {
                session.client.answered(message);
            } else if message.method() == "notifications/cancelled" {
                session.client.calls.cancel(&message);
                if let request @ Some(_) = message.get("requestId") {
                    self.front.handler.withdrew(&session.client, request);
                }
            } else {
                self.front
                    .handler
                    .clone()
                    .notified(&session.client, message);
            }
        }
        Ok(body::empty(StatusCode::ACCEPTED))
    }
}
