//! The pipeline's one call: hold this until a person decides.

use pinhold_core::{Class, Digest, visible};
use pinhold_json::Raw;
use pinhold_store::{Ask, Cause, Error, Limits, Outcome, Reason, Request, Verdict};
use tokio::sync::oneshot;

use crate::channels::Channel;
use crate::letter::{self, show_arguments};
use crate::notifier::{Notifier, print_line};

/// A client's prompt is used only if it can show the arguments whole.
const LONGEST_PROMPT: usize = 8 * 1024;

/// Describes a call that is to be held. `mask` hides the credentials in JSON or plain text; it
/// must know the marked ones too, since those need not look like credentials.
#[allow(clippy::too_many_arguments)]
pub fn ask(
    agent: &str,
    server: &str,
    tool: &str,
    pin_hash: Digest,
    class: Class,
    arguments: Option<Raw>,
    mut reasons: Vec<Reason>,
    mask: impl Fn(&str) -> String,
) -> Ask {
    let mut canonical = Vec::new();
    match arguments {
        Some(arguments) => arguments.write_canonical(&mut canonical),
        None => canonical.extend_from_slice(b"{}"),
    }
    let canonical = String::from_utf8_lossy(&canonical).into_owned();
    // A policy's words may quote the arguments.
    for reason in reasons.iter_mut().filter(|one| one.cause == Cause::Policy) {
        *reason = Reason::policy(&mask(&reason.subject));
    }
    Ask {
        agent: agent.to_owned(),
        server: server.to_owned(),
        tool: tool.to_owned(),
        pin_hash,
        class,
        masked_arguments: mask(&canonical),
        arguments: canonical,
        reasons,
    }
}

impl Notifier {
    /// Holds a call for up to `approvals.hold`, telling people of it if it is new.
    ///
    /// Dropping the future, or an unspent [`Claim`](pinhold_store::Claim), leaves any approval
    /// for a retry. On an error the call must be refused.
    pub async fn hold(&self, ask: Ask) -> Result<Outcome, Error> {
        self.hold_telling(ask, |_| ()).await
    }

    /// Like [`hold`](Self::hold), and also puts the question to the client's user. `prompt` shows
    /// the text and gives their answer, or `None` if they gave none.
    pub async fn hold_asking<F: Future<Output = Option<bool>>>(
        &self,
        ask: Ask,
        prompt: impl FnOnce(String) -> F,
    ) -> Result<Outcome, Error> {
        let arguments = show_arguments(&ask.arguments);
        let (sender, first_request) = oneshot::channel();
        let mut sender = Some(sender);
        let held = self.hold_telling(ask, move |request| {
            if let Some(sender) = sender.take() {
                let _ = sender.send(request.clone());
            }
        });
        let asked = async {
            if let Ok(request) = first_request.await
                && arguments.len() <= LONGEST_PROMPT
                && let Some(yes) = prompt(letter::question(&request, &arguments)).await
            {
                let verdict = match yes {
                    true => Verdict::Approve,
                    false => Verdict::Reject(None),
                };
                // If someone else was quicker, their decision stands.
                let store = &self.0.store;
                let _ = store
                    .decide(&request.id, verdict, "the client's prompt")
                    .await;
            }
            std::future::pending().await
        };
        tokio::select! {
            outcome = held => outcome,
            never = asked => never,
        }
    }

    async fn hold_telling(
        &self,
        ask: Ask,
        mut tell: impl FnMut(&Request) + Send,
    ) -> Result<Outcome, Error> {
        let store = &self.0.store;
        let settings = self.settings(&ask.server);
        let limits = Limits {
            timeout: settings.timeout.get(),
            hold: settings.hold.get(),
            max_open: settings.max_open,
        };
        let channels: Vec<_> = Channel::all_in(&settings).map(Channel::name).collect();
        let waiting = |request: &Request| {
            self.mention(request);
            tell(request);
        };
        store.hold(ask, &limits, &channels, waiting).await
    }

    fn mention(&self, request: &Request) {
        let mut mentioned = self.0.mentioned.lock();
        if mentioned.contains(&request.id) {
            return;
        }
        mentioned.truncate(255);
        mentioned.push_front(request.id.clone());
        drop(mentioned);
        print_line(&format!(
            "pinhold: a call to {}:{} waits for approval; see `{}`",
            visible(&request.server),
            visible(&request.tool),
            letter::command(&self.config(), &["approvals", "show", &request.id]),
        ));
    }
}
