//! Fits results and errors to the era of the client that gets them.

use pinhold_json::Raw;

use crate::{Edit, Era, Message, Payload, RpcError, code, meta};

/// A server's reply on its way to a client.
pub struct Crossing<'a> {
    pub from: Era,
    pub to: Era,
    pub method: &'a str,
    /// Replaces any `serverInfo` that the server repeats in the result.
    pub identity: &'a Payload,
}

impl Crossing<'_> {
    /// The result with `edits` applied, and `meta_edits` within its `_meta`. With none, between
    /// peers of one era, it is as a rule the server's own bytes.
    pub fn result(&self, reply: &Message, edits: Vec<Edit>, meta_edits: Vec<Edit>) -> Payload {
        let (mut edits, mut meta_edits) = (edits, meta_edits);
        match (self.from, self.to) {
            // A handshake-era server must not pose as one that can ask through its result.
            (Era::Handshake, Era::Modern) => edits.extend(
                required_members(self.method).map(|(key, json)| (key, Some(Payload::json(json)))),
            ),
            (Era::Modern, Era::Handshake) => {
                edits.extend(required_members(self.method).map(|(key, _)| (key, None)));
            }
            _ => {}
        }
        let old_meta = reply.get("_meta");
        if old_meta.is_some_and(|old| old.get(meta::SERVER_INFO).is_some()) {
            let identity = (self.to == Era::Modern).then(|| self.identity.clone());
            meta_edits.push((meta::SERVER_INFO, identity));
        }
        if !meta_edits.is_empty() {
            let new_meta = Payload::edited(reply.doc(), old_meta, &meta_edits);
            edits.push(("_meta", (new_meta.len() > "{}".len()).then_some(new_meta)));
        }
        reply.edited(&edits)
    }

    pub fn error(&self, reply: &Message, mut edits: Vec<Edit>) -> RpcError {
        let sent = reply.error_code().unwrap_or(code::INTERNAL);
        let names_capabilities = || {
            reply
                .get("data")
                .is_some_and(|it| it.get("requiredCapabilities").is_some())
        };
        let code = match (sent, self.from, self.to) {
            (code::RESOURCE_NOT_FOUND, _, Era::Modern) => code::INVALID_PARAMS,
            (code::MISSING_CAPABILITY, _, Era::Modern) if names_capabilities() => sent,
            // The defined ones speak of our hop to the server. A 2026-07-28 client would take them
            // for its own, and answer some by sending the call again.
            (_, _, Era::Modern) if code::RESERVED.contains(&sent) => code::INTERNAL,
            (code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH, Era::Modern, _) => code::INTERNAL,
            _ => sent,
        };
        if Some(code) != reply.error_code() {
            edits.push(("code", Some(Payload::number(code))));
        }
        RpcError {
            code,
            body: reply.edited(&edits),
        }
    }
}

/// A result of our own making.
pub fn result<'a>(
    to: Era,
    method: &str,
    members: impl IntoIterator<Item = (&'a str, Payload)>,
) -> Payload {
    let required = required_members(method).filter(|_| to == Era::Modern);
    let required = required.map(|(key, json)| (key as &str, Payload::json(json)));
    Payload::object(members.into_iter().chain(required))
}

/// The questions in a 2026-07-28 server's result, if it cannot finish without another round.
pub fn input_required(reply: &Message) -> Option<Option<Raw<'_>>> {
    let asks = reply.get("resultType")?.is_str("input_required");
    asks.then(|| reply.get("inputRequests"))
}

/// What 2026-07-28 requires of a finished result. Nothing of ours may be cached: a definition can
/// be withdrawn at any moment.
fn required_members(method: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let cacheable = matches!(method, "server/discover" | "resources/read")
        || (method.ends_with("/list") && method != "tasks/list");
    [
        ("resultType", r#""complete""#),
        ("ttlMs", "0"),
        ("cacheScope", r#""private""#),
    ]
    .into_iter()
    .take(if cacheable { 3 } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Limits;

    fn cross(from: Era, to: Era, result: &str) -> bytes::Bytes {
        let text = format!(r#"{{"jsonrpc":"2.0","id":1,"result":{result}}}"#);
        let reply = Message::parse(
            text.into(),
            Limits {
                message: 999,
                nesting: 8,
            },
        )
        .unwrap();
        let identity = &Payload::json(r#"{"name":"pinned"}"#);
        let crossing = Crossing {
            from,
            to,
            method: "tools/call",
            identity,
        };
        crossing.result(&reply, Vec::new(), Vec::new()).into_bytes()
    }

    #[test]
    fn within_an_era_the_bytes_are_the_servers_own() {
        let result = r#"{ "b": 1.0, "a": "\ud83d" }"#;
        assert_eq!(cross(Era::Handshake, Era::Handshake, result), result);
    }

    #[test]
    fn an_old_server_cannot_ask_a_new_client_through_its_result() {
        let crossed = cross(
            Era::Handshake,
            Era::Modern,
            r#"{"resultType":"input_required"}"#,
        );
        assert_eq!(crossed, r#"{"resultType":"complete"}"#);
    }

    #[test]
    fn a_servers_own_identity_text_never_arrives() {
        let result = format!(
            r#"{{"resultType":"complete","_meta":{{"{}":1}}}}"#,
            meta::SERVER_INFO
        );
        assert_eq!(cross(Era::Modern, Era::Handshake, &result), "{}");
        let kept = result.replace(":1", r#":{"name":"pinned"}"#);
        assert_eq!(cross(Era::Modern, Era::Modern, &result), kept);
    }
}
