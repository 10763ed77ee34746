//! A server's questions to a client (sampling, elicitation, roots), and the answers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use pinhold_json::{Doc, Raw};
use pinhold_mcp::server::{Client, Outlet, Question, Reply};
use pinhold_mcp::{Message, Payload, RpcError, Shape, code};
use pinhold_store::EntryKind;

use super::inspect::warning;
use super::{Passage, Refusal};

const MOST_QUESTIONS: usize = 64;

/// Whom a handshake-era server's request is put to.
pub enum Asked {
    Caller(Outlet),
    Session(Arc<Client>),
}

impl Passage {
    /// Puts a handshake-era server's request to a client, and gives the reply for the server.
    pub async fn put(&self, request: &Message, asked: &Asked) -> Reply {
        let client = match asked {
            Asked::Caller(outlet) => outlet.client(),
            Asked::Session(client) => client,
        };
        let refused = |refusal: Refusal| {
            let evidence = self.evidence(EntryKind::Refusal, "blocked", refusal.word());
            let detail = serde_json::json!({ "asked": request.method().chars().take(64).collect::<String>() });
            self.gateway
                .store
                .log()
                .record(&evidence.with_detail(&detail));
            match refusal {
                Refusal::Invalid(error) => error,
                _ => RpcError::internal("pinhold did not pass this on"),
            }
        };
        let method = request.method();
        let question = self
            .question(client, "1", &method, request.doc(), request.body())
            .await
            .map_err(refused)?;
        let answer = match asked {
            Asked::Caller(outlet) => outlet.ask(&[question]).await,
            Asked::Session(client) => client
                .ask(&question.method, question.params.as_ref())
                .await
                .and_then(|reply| match reply.shape() {
                    Shape::Error => Err(RpcError {
                        code: code::INTERNAL,
                        body: reply.edited(&[]),
                    }),
                    _ => Ok(Payload::object([("1", reply.edited(&[]))])),
                }),
        };
        let (answers, error) = match answer {
            Ok(answers) => (answers, None),
            Err(error) => (error.body.clone(), Some(error)),
        };
        let answers = self.checked_answers(answers).await.map_err(refused)?;
        error.map_or(Ok(()), Err)?;
        let answer = answers
            .root()
            .get("1")
            .ok_or_else(|| RpcError::internal("the client gave no answer"))?;
        Ok(Payload::of(&answers, answer))
    }

    /// A server keeps the roots that it is given. So where it is known to ask, a client without a
    /// session is asked first, and goes to the connection that has those same roots.
    pub(super) async fn roots(&self, outlet: &Outlet) -> Result<Option<Bytes>, Refusal> {
        if !outlet.client().capabilities.roots || !self.slot.upstream.asks_for_roots.load(Relaxed) {
            return Ok(None);
        }
        let question = Question {
            key: "roots".into(),
            method: "roots/list".into(),
            params: None,
        };
        let answers = self
            .checked_answers(outlet.ask(&[question]).await.map_err(Refusal::Invalid)?)
            .await?;
        Ok(answers
            .root()
            .get("roots")
            .map(|roots| Bytes::copy_from_slice(roots.bytes())))
    }

    /// The `inputRequests` of a 2026-07-28 server, as the client may see them.
    pub(super) async fn questions(
        &self,
        client: &Client,
        doc: &Doc,
        requests: Option<Raw<'_>>,
    ) -> Result<Vec<Question>, Refusal> {
        let mut questions = Vec::new();
        for (key, request) in requests.into_iter().flat_map(Raw::members) {
            if questions.len() == MOST_QUESTIONS {
                let cause = format!("it asks more than {MOST_QUESTIONS} questions at once");
                return Err(pinhold_mcp::upstream::Fault::Malformed(cause).into());
            }
            let method = request
                .get("method")
                .and_then(Raw::as_str)
                .unwrap_or_default();
            let key = key.as_str().unwrap_or_default();
            questions.push(
                self.question(client, &key, &method, doc, request.get("params"))
                    .await?,
            );
        }
        Ok(questions)
    }

    async fn question(
        &self,
        client: &Client,
        key: &str,
        method: &str,
        doc: &Doc,
        params: Option<Raw<'_>>,
    ) -> Result<Question, Refusal> {
        self.admit(None)?;
        let server = &self.slot.server;
        let allowed = match method {
            "sampling/createMessage" if !server.sampling => false,
            _ => client.capabilities.answers(method) || server.allows(method),
        };
        if !allowed {
            let message =
                "the server asked for something that this client may not or cannot give it";
            return Err(Refusal::Invalid(RpcError::new(
                code::METHOD_NOT_FOUND,
                message,
            )));
        }
        let mut edits = Vec::new();
        if self.inspect(params, "").await? {
            edits.push(warning(doc, params));
        }
        // The client shows the merged endpoint as the one that asks, and that must not lend a
        // server the look of pinhold's own approval prompt.
        if let Some(text) = params.and_then(|params| params.get("message")?.as_str())
            && client.scope.server.is_none()
        {
            let warned = if edits.is_empty() {
                String::new()
            } else {
                format!("{}\n\n", pinhold_flow::WARNING)
            };
            let labelled = format!("[{}] {warned}{text}", self.slot.name);
            edits = vec![("message", Some(Payload::string(&labelled)))];
        }
        let params = params.map(|params| Payload::edited(doc, Some(params), &edits));
        Ok(Question {
            key: key.into(),
            method: method.into(),
            params,
        })
    }

    /// A client's answers are a message to the server like any other.
    pub(super) async fn checked_answers(&self, answers: Payload) -> Result<Doc, Refusal> {
        let answers = Doc::parse(answers.into_bytes(), pinhold_json::MAX_DEPTH)
            .map_err(Refusal::own_fault)?;
        self.refuse_crossings(Some(answers.root())).await?;
        Ok(answers)
    }
}
