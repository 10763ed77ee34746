//! Tells other replicas that a session has given up a request, or has ended.
//!
//! The cancellation may reach any replica, while the call that it is about waits for approval on
//! another. That call must not run after its caller has left.

use std::time::Duration;

use pinhold_core::Digest;
use pinhold_json::Raw;
use pinhold_mcp::server::{Client, Request};

use crate::Gateway;

/// The space's name carries its format's version.
const SPACE: &str = "departures/1";
/// Beyond the hold, a call may first have waited for its server to start and be checked.
const MARGIN: Duration = Duration::from_secs(600);

fn key(session: &str, request: Option<Raw>) -> String {
    let mut bytes = session.as_bytes().to_vec();
    request.inspect(|id| id.write_canonical(&mut bytes));
    Digest::of(&bytes).to_string()
}

impl Gateway {
    pub(crate) fn note_departure(&self, client: &Client, request: Option<Raw>) {
        let Some(session) = client.shared_name() else {
            return;
        };
        let (store, key) = (self.store.clone(), key(session, request));
        let lifetime = self.config().approvals.hold.get().saturating_add(MARGIN);
        self.workers
            .spawn(async move { store.put(SPACE, &key, "", Some(lifetime)).await });
    }

    pub(crate) async fn has_left_elsewhere(
        &self,
        request: &Request,
    ) -> Result<bool, pinhold_store::Error> {
        let Some(session) = request.client().shared_name() else {
            return Ok(false);
        };
        for key in [key(session, request.message.id()), key(session, None)] {
            if self.store.get(SPACE, &key).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
