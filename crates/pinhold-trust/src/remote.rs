//! Pins that are published elsewhere: a signed file at an HTTPS address, or an Exchange asset.
//!
//! The last good set is kept in pinhold's home, so a gateway starts without its source. A signed
//! file is verified again each time it is read from there.

mod cache;
mod exchange;
mod web;

use jiff::Timestamp;
use pinhold_config::{Config, Exchange, Source, Template};
use pinhold_core::{Asset, Kind, Manifest, Pins};

use crate::{Reason, Refusal, Signed, Trust, VerifiedPins};
use cache::Cached;
use web::{FetchError, Web};

/// The pins as their source has them now. Nothing is written. For a server with no remote source
/// this is [`load`](crate::load).
pub async fn fetch(
    config: &Config,
    server: &str,
    trust: &Trust,
    seen: u64,
) -> Result<VerifiedPins, Refusal> {
    obtain(config, server, trust, seen, |_, _| Ok(())).await
}

/// As [`fetch`], and keeps good pins for [`load`](crate::load). A gateway calls this at its start
/// and every `source.refresh`. When it fails, the pins that were loaded before still hold.
pub async fn refresh(
    config: &Config,
    server: &str,
    trust: &Trust,
    seen: u64,
) -> Result<VerifiedPins, Refusal> {
    let keep = |copy: &Cached, source: &Source| copy.write(config, server, source);
    obtain(config, server, trust, seen, keep).await
}

async fn obtain(
    config: &Config,
    server: &str,
    trust: &Trust,
    seen: u64,
    keep: impl FnOnce(&Cached, &Source) -> Result<(), pinhold_system::Error>,
) -> Result<VerifiedPins, Refusal> {
    let Some(source) = source_of(config, server) else {
        return crate::load(config, server, trust, seen);
    };
    let copy = download(config, server, source, seen).await?;
    let pins = admit(copy.clone(), server, source, trust, seen)?;
    keep(&copy, source).map_err(|error| Refusal::new(server, Reason::Unreadable(error)))?;
    Ok(pins)
}

pub(crate) fn source_of<'a>(config: &'a Config, server: &str) -> Option<&'a Source> {
    config.servers.get(server)?.source.as_ref()
}

/// The last good pins from `source`.
pub(crate) fn load_cached(
    config: &Config,
    server: &str,
    source: &Source,
    trust: &Trust,
    seen: u64,
) -> Result<VerifiedPins, Refusal> {
    let copy = Cached::read(config, server, source).map_err(|it| Refusal::new(server, it))?;
    admit(copy, server, source, trust, seen)
}

/// The configuration alone decides whether a signature is needed, never what was fetched.
fn admit(
    copy: Cached,
    server: &str,
    source: &Source,
    trust: &Trust,
    seen: u64,
) -> Result<VerifiedPins, Refusal> {
    let signed = Signed::new(copy.pins, &copy.signatures);
    let Some(exchange) = &source.exchange else {
        return signed.verify(server, trust, seen);
    };
    let mut pins = signed.dangerous_unverified_pins(server)?;
    pins.asset = Some(Asset {
        id: exchange.asset_id.clone(),
        version: copy.asset_version,
    });
    for pin in pins.iter_mut().filter(|pin| pin.kind == Kind::Tool) {
        if let Some(class) = exchange.class_of(&pin.name) {
            (pin.class, pin.class_reason) = (class, "set in the configuration".into());
        }
    }
    Ok(VerifiedPins::dangerous_from_registry(pins))
}

async fn download(
    config: &Config,
    server: &str,
    source: &Source,
    seen: u64,
) -> Result<Cached, Refusal> {
    let expand = |key: &str, value: &Template| {
        let expanded = config.expand_for(server, &format!("source.{key}"), value);
        let expanded = expanded.map_err(|error| FetchError::Other(error.to_string()))?;
        Ok(expanded.trim().to_owned())
    };
    let download = async {
        let web = Web::new(source.ca.as_ref().map(|ca| config.locate(ca)).as_deref())?;
        match &source.exchange {
            None => signed_file(&web, source, expand).await,
            Some(exchange) => {
                let (version, manifest) =
                    exchange::download(&web, exchange, server, expand).await?;
                let before = Cached::read(config, server, source).ok();
                Ok(from_asset(
                    server, exchange, version, manifest, before, seen,
                ))
            }
        }
    };
    let failed = |error: FetchError| Refusal::new(server, Reason::SourceFailed(error.to_string()));
    download.await.map_err(failed)
}

async fn signed_file(
    web: &Web,
    source: &Source,
    expand: impl Fn(&str, &Template) -> Result<String, FetchError>,
) -> Result<Cached, FetchError> {
    let address = source
        .url
        .as_ref()
        .map(|url| expand("url", url))
        .transpose()?;
    let url = web::address(&address.unwrap_or_default())?;
    let mut headers = Vec::new();
    for (name, value) in &source.headers {
        headers.push((name.clone(), expand(&format!("headers.{name}"), value)?));
    }
    let forbidden =
        |name| FetchError::Other(format!("{name:?} in `source.headers` is not valid HTTP"));
    let headers = pinhold_system::http::headers(headers).map_err(forbidden)?;
    let pins = web
        .get("the pin file", url.clone(), headers.clone())
        .await?;
    let mut signatures = Vec::new();
    for extension in ["sig", "asc"] {
        let mut url = url.clone();
        url.set_path(&format!("{}.{extension}", url.path()));
        match web.get("a signature", url, headers.clone()).await {
            Ok(text) => signatures.push(text),
            // Object stores answer 403 for a file that does not exist.
            Err(FetchError::Status {
                status: 403 | 404, ..
            }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Cached::new(pins, signatures, String::new()))
}

/// An item keeps its approval for as long as the asset leaves it alone, so a new version lifts the
/// quarantine only of what it changes.
fn from_asset(
    server: &str,
    exchange: &Exchange,
    version: String,
    manifest: Manifest,
    before: Option<Cached>,
    seen: u64,
) -> Cached {
    let mut pins = manifest.into_pins(server);
    let old = before.as_ref().and_then(|it| Pins::parse(&it.pins).ok());
    let old = old.unwrap_or_else(|| Pins::empty(server));
    let same =
        |copy: &Cached| copy.asset_version == version && pins.difference_from(&old).is_empty();
    if let Some(unchanged) = before.filter(same) {
        return unchanged;
    }
    for pin in pins.iter_mut() {
        let earlier = old.get(pin.kind, &pin.name);
        let same = earlier.filter(|earlier| earlier.first().hash == pin.first().hash);
        pin.approved = same.map_or(0, |earlier| earlier.approved);
    }
    let publisher = format!("Exchange {}/{}", exchange.group_id, exchange.asset_id);
    pins.stamp(&publisher, Timestamp::now(), old.serial.max(seen));
    Cached::new(pins.to_text(), Vec::new(), version)
}
