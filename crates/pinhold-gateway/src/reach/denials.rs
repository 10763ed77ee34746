//! Where a sandbox's denials go.

use std::io::Write;
use std::sync::Arc;

use pinhold_core::visible;
use pinhold_mcp::upstream::Fault;
use pinhold_sandbox::Witness;
use pinhold_store::{Entry, EntryKind, Store};
use pinhold_telemetry::Metrics;

/// For a gateway: each is counted, and recorded unless it is redundant.
pub fn recorded(store: &Store, metrics: &Metrics, server: &Arc<str>) -> Witness {
    let (store, metrics, server) = (store.clone(), metrics.clone(), server.clone());
    Arc::new(move |denial| {
        metrics.server(&server).denied(denial.cause.as_str());
        if !denial.redundant {
            store.log().record(&Entry {
                server: &server,
                reason: denial.cause.as_str(),
                detail: serde_json::to_value(denial).ok().as_ref(),
                ..Entry::new(EntryKind::Refusal, "denied")
            });
        }
    })
}

/// A confined server that ends by itself has often met a limit, which only its last words tell.
pub fn note_end(store: &Store, server: &str, fault: &Fault) {
    let cause = super::describe(fault);
    _ = writeln!(
        std::io::stderr(),
        "warning: the confined server `{}` has ended: {cause}",
        visible(server)
    );
    store.log().record(&Entry {
        server,
        reason: "confined_server_ended",
        detail: Some(&serde_json::json!({"cause": cause})),
        ..Entry::new(EntryKind::Notice, "ended")
    });
}

/// For a survey, which writes nothing. A denial that stops the start is its error already.
pub fn printed(server: &str) -> Witness {
    let server = visible(server).to_string();
    Arc::new(move |denial| {
        if !denial.redundant && denial.allow.is_some() {
            _ = writeln!(
                std::io::stderr(),
                "warning: the sandbox of `{server}` refused a connection: {}",
                denial.why
            );
        }
    })
}
