//! The webhook's body, and its signature in the Standard Webhooks form.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use pinhold_core::{Class, Kind, SignalClass, escape_hidden};
use pinhold_json::Value;
use pinhold_store::{Action, Cause, Request, Store};
use serde_json::json;

use super::Subject;
use crate::notifier::text;

/// The secret that signs webhooks when the configuration gives none.
pub fn default_secret(store: &Store) -> String {
    let key = store.derive_key(&format!("webhook:{}", store.id()));
    format!("whsec_{}", BASE64_STANDARD.encode(key))
}

pub(super) async fn body(
    store: &Store,
    console: &str,
    subject: &Subject,
) -> Result<String, String> {
    let (request, masked) = match subject {
        Subject::Alert(alert) => return Ok(escape_hidden(&json!({ "alert": alert }).to_string())),
        Subject::Request { request, masked } => (request, masked),
    };
    let link = |page, action| {
        format!(
            "{console}/{page}?token={}",
            store.token(&request.id, action)
        )
    };
    let grave = |cause| matches!(cause, Cause::Credential | Cause::OwnFiles);
    let critical = request.class == Class::Privileged
        || request.reasons.iter().any(|reason| grave(reason.cause));
    let reasons: Vec<_> = request.reasons.iter().map(|reason| &reason.text).collect();
    let mut body = Value::from(json!({
        "request_id": request.id,
        "initiating_agent": request.agent,
        "tool_details": {"name": request.tool, "server": request.server, "arguments": {}},
        "security_assessment": {
            "risk_level": if critical { "CRITICAL" } else { "HIGH" },
            "verification_signature": request.pin_hash,
            "drift_status": drift_status(store, request).await?,
            "reasons": reasons,
        },
        "actions": {
            "approve_url": link("approve", Action::Approve),
            "reject_url": link("reject", Action::Reject),
            "expires_at": request.expires,
        },
    }));
    // Not through `serde_json`, which would round long numbers.
    if let Some(arguments) = body.pointer_mut("/tool_details/arguments") {
        *arguments = Value::parse(masked.as_bytes()).unwrap_or_else(|_| masked.as_str().into());
    }
    Ok(escape_hidden(&body.to_string()))
}

/// Only a mode or a setting that lets such tools in can give anything but the first answer.
async fn drift_status(store: &Store, request: &Request) -> Result<&'static str, String> {
    let tool = Some((Kind::Tool, request.tool.clone()));
    let mut signals = store.signals().await.map_err(text)?;
    signals.retain(|signal| signal.server == request.server && signal.item == tool);
    let stands = |class| signals.iter().any(|signal| signal.class == class);
    Ok(
        match (
            stands(SignalClass::DescriptorDrift),
            stands(SignalClass::UnpinnedTool),
        ) {
            (false, false) => "NO_DRIFT_DETECTED",
            (false, true) => "NOT_PINNED",
            (true, _) => "DRIFT_DETECTED",
        },
    )
}

pub(super) fn sign(
    secret: &str,
    id: &str,
    body: &str,
) -> Result<[(&'static str, String); 3], String> {
    let timestamp = jiff::Timestamp::now().as_second().to_string();
    let key = match secret.strip_prefix("whsec_") {
        Some(encoded) => (BASE64_STANDARD.decode(encoded)).map_err(
            |_| "approvals.webhook_secret starts with whsec_, but the rest is not base64",
        )?,
        None if secret.is_empty() => return Err("approvals.webhook_secret is empty".into()),
        None => secret.into(),
    };
    let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
    let mac = hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes());
    Ok([
        ("webhook-id", id.to_owned()),
        ("webhook-timestamp", timestamp),
        (
            "webhook-signature",
            format!("v1,{}", BASE64_STANDARD.encode(mac)),
        ),
    ])
}
