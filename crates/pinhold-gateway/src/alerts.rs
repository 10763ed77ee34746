//! Alerts about the gateway's own footing: settings or keys that it held back, or took.

use std::sync::Arc;

use pinhold_config::Config;
use pinhold_core::visible;

use crate::Gateway;

/// Where the store keeps what was last in force. The space's name carries its format's version.
const LAST: &str = "in-force/1";

pub async fn raise(gateway: &Gateway, title: &str, text: &str) {
    // It is printed and recorded even if it cannot be queued.
    _ = gateway.notifier.alert(title, text).await;
}

/// Alerts if the gateway now trusts a key, or runs with a setting, that is weaker than what any
/// gateway on this configuration last had.
pub async fn compare_with_last(gateway: Arc<Gateway>) {
    let world = gateway.world.load_full();
    let exchange = async |key, now: &str| {
        let last = gateway.store.get(LAST, key).await.ok()?;
        if last.as_deref() != Some(now) {
            gateway.store.put(LAST, key, now, None).await.ok()?;
        }
        last.filter(|last| last != now)
    };

    let keys = world.trust.keys();
    let fingerprints: Vec<&str> = keys.iter().map(|key| &*key.fingerprint).collect();
    if let Some(last) = exchange("keys", &fingerprints.join("\n"))
        .await
        .filter(|last| !last.is_empty())
    {
        for key in keys
            .iter()
            .filter(|key| !last.lines().any(|known| known == key.fingerprint))
        {
            let text = format!(
                "the key in `{}` ({}) can now sign pins",
                visible(&key.file),
                key.fingerprint
            );
            raise(&gateway, "a new key is trusted", &text).await;
        }
    }

    // Both sides are read back from masked text, so that no credential is stored or compared.
    let Ok(now) =
        serde_json::to_string(&*world.config).map(|json| pinhold_secrets::mask_json(&json))
    else {
        return;
    };
    let parse = |text: &str| serde_json::from_str::<Config>(text).ok();
    let last = exchange("settings", &now).await;
    if let Some((last, now)) = last.and_then(|last| parse(&last).zip(parse(&now))) {
        let weaker = last.tighten(&now).held_back;
        if !weaker.is_empty() {
            let text = format!("`{}`", visible(&weaker.join("`, `")));
            raise(
                &gateway,
                "these settings are now weaker, or point elsewhere",
                &text,
            )
            .await;
        }
    }
}
