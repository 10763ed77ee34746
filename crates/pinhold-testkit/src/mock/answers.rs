//! How a mock answers a request: its handlers first, then as a strict, ordinary server.

use serde_json::{Value, json};

use super::outlet::{self, Outlet, Subscriber};
use super::state::{Peer, State};
use super::{Reply, Request, Transport};
use crate::message::{CAPABILITIES_KEY, SUBSCRIPTION_KEY, VERSION_KEY};
use crate::{Era, http};

const LEGACY_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

pub fn answer(request: &Request, transport: Transport) {
    // Openings go to handlers unchecked, since a test may want any answer to them.
    let opening = matches!(request.method(), "initialize" | "server/discover");
    let mut reply = if opening {
        handled(request)
    } else {
        Reply::Default
    };
    if matches!(reply, Reply::Default) {
        if let Err((status, error)) = admit(request, transport) {
            return send_error(request, status, error);
        }
        if !opening {
            reply = handled(request);
        }
    }
    if matches!(reply, Reply::Default) {
        reply = ordinary(request);
    }
    if opening && matches!(reply, Reply::Result(_) | Reply::RawResult(_)) {
        open(request);
    }
    deliver(request, reply);
}

fn handled(request: &Request) -> Reply {
    let handlers = request.shared.lock().handlers.clone();
    let matching = handlers.iter().rev().filter(|(m, _)| m == request.method());
    matching
        .map(|(_, handler)| handler(request))
        .find(|reply| !matches!(reply, Reply::Default))
        .unwrap_or(Reply::Default)
}

/// Refuses what a real server of these eras would refuse, with an HTTP status and an error.
fn admit(request: &Request, transport: Transport) -> Result<(), (u16, Value)> {
    let refuse = |status, code, text: &str| Err((status, json!({"code": code, "message": text})));
    let state = request.shared.lock();
    let era = request.era();
    let opened = state.peers.get(&request.peer).map(|peer| peer.era);
    let over_http = !matches!(transport, Transport::Stdio | Transport::OldSse);

    if era == Era::Modern && (!state.speaks(era) || transport == Transport::OldSse) {
        return match over_http {
            true => refuse(400, -32000, "Bad Request: no valid session ID"),
            false => refuse(200, -32601, "Method not found"),
        };
    }
    let version = &request.params()["_meta"][VERSION_KEY];
    if !state.speaks(era)
        || opened.is_some_and(|opened| opened != era)
        || (era == Era::Modern && version != era.version())
    {
        let served = opened.unwrap_or(Era::Modern).version();
        let data =
            json!({"supported": [served], "requested": version.as_str().unwrap_or_default()});
        return Err((
            400,
            json!({"code": -32022, "message": "Unsupported version", "data": data}),
        ));
    }
    if era == Era::Legacy {
        return match opened.is_some() || matches!(request.method(), "initialize" | "ping") {
            true => Ok(()),
            false => refuse(400, -32000, "Bad Request: not initialized"),
        };
    }
    if !request.params()["_meta"][CAPABILITIES_KEY].is_object() {
        return refuse(400, -32602, "_meta lacks the client's capabilities");
    }
    let expected = [
        ("MCP-Protocol-Version", era.version()),
        ("Mcp-Method", request.method()),
        ("Mcp-Name", request.name()),
    ];
    for (header, value) in expected {
        let sent = request.headers.get(header).unwrap_or_default();
        if over_http && sent != value && !sent.starts_with("=?base64?") {
            return refuse(400, -32020, &format!("{header} does not match the body"));
        }
    }
    Ok(())
}

fn open(request: &Request) {
    if !request.peer.is_empty() {
        let capabilities = request.params()["capabilities"].clone();
        let peer = Peer {
            era: request.era(),
            capabilities,
        };
        request
            .shared
            .lock()
            .peers
            .insert(request.peer.clone(), peer);
    }
}

fn ordinary(request: &Request) -> Reply {
    if (request.method(), request.era()) == ("subscriptions/listen", Era::Modern) {
        return listen(request);
    }
    let state = request.shared.lock();
    let name = request.name();
    match (request.method(), request.era()) {
        ("initialize", _) => {
            let asked = request.params()["protocolVersion"].as_str();
            let known = asked.filter(|version| LEGACY_VERSIONS.contains(version));
            let version = known.unwrap_or(Era::Legacy.version());
            introduce(
                &state,
                json!({"protocolVersion": version, "serverInfo": state.info}),
            )
        }
        ("server/discover", Era::Modern) => introduce(
            &state,
            json!({
                "supportedVersions": [Era::Modern.version()],
                "_meta": {"io.modelcontextprotocol/serverInfo": state.info},
            }),
        ),
        ("tools/list", _) => page(&state, request, "tools"),
        ("prompts/list", _) => page(&state, request, "prompts"),
        ("resources/list", _) => page(&state, request, "resources"),
        ("resources/templates/list", _) => page(&state, request, "resourceTemplates"),
        ("tools/call", _) => Reply::text(format!("called {name}")),
        ("prompts/get", _) => {
            let content = json!({"type": "text", "text": format!("prompt {name}")});
            Reply::Result(json!({"messages": [{"role": "user", "content": content}]}))
        }
        ("resources/read", _) => {
            Reply::Result(json!({"contents": [{"uri": name, "text": format!("read {name}")}]}))
        }
        ("completion/complete", _) => Reply::Result(json!({"completion": {"values": ["mock"]}})),
        (
            "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe",
            Era::Legacy,
        ) => Reply::Result(json!({})),
        _ => Reply::error(-32601, "Method not found"),
    }
}

fn introduce(state: &State, mut result: Value) -> Reply {
    result["capabilities"] = state.capabilities.clone();
    if let Some(instructions) = &state.instructions {
        result["instructions"] = json!(instructions);
    }
    Reply::Result(result)
}

fn page(state: &State, request: &Request, key: &str) -> Reply {
    let items = state.lists.get(key).map_or(&[][..], Vec::as_slice);
    let cursor = request.params()["cursor"].as_str().unwrap_or("0");
    let Some(start) = cursor.parse().ok().filter(|start| *start <= items.len()) else {
        return Reply::error(-32602, "Invalid cursor");
    };
    let end = items.len().min(state.page_size.saturating_add(start));
    let mut result = format!(r#"{{"{key}":[{}]"#, items[start..end].join(","));
    if end < items.len() {
        result += &format!(r#","nextCursor":"{end}""#);
    }
    if request.era() == Era::Modern {
        result += r#","resultType":"complete","ttlMs":0,"cacheScope":"private""#;
    }
    Reply::RawResult(result + "}")
}

fn listen(request: &Request) -> Reply {
    let filter = request.params()["notifications"].clone();
    request.notify(
        "notifications/subscriptions/acknowledged",
        json!({"notifications": filter, "_meta": {SUBSCRIPTION_KEY: request.id()}}),
    );
    let subscriber = Subscriber {
        peer: request.peer.clone(),
        outlet: request.outlet.clone(),
        subscription: Some((request.id().clone(), filter)),
    };
    outlet::subscribe(&request.shared, subscriber);
    Reply::Silence
}

fn deliver(request: &Request, reply: Reply) {
    let outlet = &request.outlet;
    let send_result = |result: &str| {
        let id = request.id();
        outlet.finish(
            200,
            &format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        );
    };
    match reply {
        Reply::Result(result) => send_result(&complete(request, result).to_string()),
        Reply::RawResult(result) => send_result(&result),
        Reply::Error(error) => {
            let unknown = request.era() == Era::Modern && error["code"] == -32601;
            send_error(request, if unknown { 404 } else { 200 }, error);
        }
        Reply::Raw(text) => outlet.finish(200, &text),
        Reply::Http(response) => send_http(outlet, response),
        Reply::Default | Reply::End => outlet.end(),
        Reply::Silence => outlet.hold(),
        Reply::Disconnect => outlet.abort(),
    }
}

/// Adds the fields that a modern result must have.
fn complete(request: &Request, mut result: Value) -> Value {
    if let (Era::Modern, Some(fields)) = (request.era(), result.as_object_mut()) {
        let finished = fields.entry("resultType").or_insert(json!("complete")) == "complete";
        let method = request.method();
        let cacheable =
            method.ends_with("/list") || matches!(method, "server/discover" | "resources/read");
        if finished && cacheable {
            fields.entry("ttlMs").or_insert(json!(0));
            fields.entry("cacheScope").or_insert(json!("private"));
        }
    }
    result
}

fn send_error(request: &Request, status: u16, error: Value) {
    let message = json!({"jsonrpc": "2.0", "id": request.id(), "error": error});
    request.outlet.finish(status, &message.to_string());
}

fn send_http(outlet: &Outlet, response: http::Response) {
    let Outlet::Http(exchange) = outlet else {
        panic!("Reply::Http needs a Streamable HTTP mock");
    };
    exchange.responder.send(response);
}
