//! A mock's HTTP transports: Streamable HTTP, and the HTTP+SSE of 2024-11-05.

use std::sync::Arc;

use super::outlet::{self, Exchange, Outlet, Subscriber};
use super::state::{Received, Shared};
use super::{Request, Transport, answers};
use crate::http::{self, Responder, Response};
use crate::{Era, Message};

pub fn serve(shared: &Shared, transport: Transport, request: http::Request, responder: Responder) {
    let gate = {
        let mut state = shared.lock();
        if state.down {
            return responder.abort();
        }
        state.http_requests.push(request.clone());
        state.gate.clone()
    };
    if let Some(response) = gate.and_then(|gate| gate(&request)) {
        return responder.send(response);
    }
    match (transport, request.method.as_str(), request.path()) {
        (Transport::OldSse, "GET", "/sse") => open_old_stream(shared, responder),
        (Transport::OldSse, "POST", "/messages") => post_old(shared, &request, &responder),
        (Transport::OldSse, _, "/sse") => responder.send(Response::new(405)),
        (Transport::OldSse, ..) => responder.send(Response::new(404)),
        (_, _, "/mcp") => streamable(shared, transport, &request, responder),
        _ => responder.send(Response::new(404)),
    }
}

fn streamable(
    shared: &Shared,
    transport: Transport,
    request: &http::Request,
    responder: Responder,
) {
    let session = request.header("Mcp-Session-Id").unwrap_or_default();
    if !session.is_empty() && !shared.lock().peers.contains_key(session) {
        return responder.send(Response::new(404).with_body("text/plain", "Session not found"));
    }
    match (request.method.as_str(), session) {
        ("POST", _) => post(shared, transport, request, responder),
        ("GET" | "DELETE", "") => responder.send(Response::new(405)),
        ("GET", _) => {
            let exchange = Exchange::new(responder, Response::new(200), false);
            exchange.open("text/event-stream");
            keep_stream(shared, session, &exchange, || ());
        }
        ("DELETE", _) => {
            shared.lock().peers.remove(session);
            responder.send(Response::new(200));
        }
        _ => responder.send(Response::new(405)),
    }
}

fn post(shared: &Shared, transport: Transport, request: &http::Request, responder: Responder) {
    let accept = request.header("Accept").unwrap_or_default();
    if !accept.contains("application/json") || !accept.contains("text/event-stream") {
        return responder.send(Response::new(406));
    }
    let message = Message::parse(&request.body);
    let mut peer = request
        .header("Mcp-Session-Id")
        .unwrap_or_default()
        .to_owned();
    let mut head = Response::new(200);
    if message.method() == "initialize" && shared.lock().speaks(Era::Legacy) {
        peer = shared.lock().fresh_id("session");
        head.headers.set("Mcp-Session-Id", &peer);
    }
    let Some(received) = record(shared, message, request, peer) else {
        return responder.send(Response::new(202));
    };
    let outlet = Outlet::Http(Exchange::new(
        responder,
        head,
        transport != Transport::HttpSse,
    ));
    let request = Request {
        received,
        shared: shared.clone(),
        outlet,
    };
    answers::answer(&request, transport);
    outlet::unsubscribe(shared, &request.outlet);
}

/// Records a message, and returns it if it needs an answer.
fn record(
    shared: &Shared,
    message: Message,
    via: &http::Request,
    peer: String,
) -> Option<Received> {
    let received = Received {
        message,
        headers: via.headers.clone(),
        peer,
    };
    shared.lock().record(&received);
    (!received.method().is_empty() && !received.id().is_null()).then_some(received)
}

/// Makes `exchange` the session's stream until its client leaves.
fn keep_stream(shared: &Shared, session: &str, exchange: &Arc<Exchange>, ready: impl FnOnce()) {
    let outlet = Outlet::Stream(exchange.clone());
    let subscriber = Subscriber {
        peer: session.into(),
        outlet: outlet.clone(),
        subscription: None,
    };
    outlet::subscribe(shared, subscriber);
    ready();
    exchange.responder.left_within(None);
    outlet::unsubscribe(shared, &outlet);
}

fn open_old_stream(shared: &Shared, responder: Responder) {
    let session = shared.lock().fresh_id("session");
    let exchange = Exchange::new(responder, Response::new(200), false);
    keep_stream(shared, &session, &exchange, || {
        let _ = exchange.event("endpoint", &format!("/messages?session={session}"));
    });
}

fn post_old(shared: &Shared, request: &http::Request, responder: &Responder) {
    let (_, session) = request.target.split_once("?session=").unwrap_or_default();
    let stream = shared
        .lock()
        .subscribers
        .iter()
        .find(|s| s.peer == session)
        .cloned();
    let Some(Subscriber { outlet, peer, .. }) = stream else {
        return responder.send(Response::new(404));
    };
    let received = record(shared, Message::parse(&request.body), request, peer);
    responder.send(Response::new(202));
    if let Some(received) = received {
        let request = Request {
            received,
            shared: shared.clone(),
            outlet,
        };
        std::thread::spawn(move || answers::answer(&request, Transport::OldSse));
    }
}
