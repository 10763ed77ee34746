//! Downloads pins from Anypoint Exchange: a token, the asset's record, its file.
//!
//! One worker at a time does this, and leaves the file for the others. A failure never
//! replaces the last good file. The steps only describe requests; the proxy sends them.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use pinhold_core::{Asset, Digest, Manifest, Pins, Signal, SignalClass};
use pinhold_json::Value;
use url::{Position, Url};

use crate::Filter;
use crate::board::Board;
use crate::settings::{Auth, Exchange, Settings};

const USUAL_REFRESH_SECONDS: u64 = 300;
const RETRY_SECONDS: u64 = 10;
/// Longer than a download's requests may take, in case its worker is gone.
const TURN_SECONDS: u64 = 150;

/// A request for the proxy to send.
pub(crate) struct Call {
    pub cluster: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Option<String>,
    pub step: Step,
}

pub(crate) enum Step {
    Token,
    /// It holds the credentials while `latest` may have to be asked for in another way.
    Record(Option<String>),
    File {
        version: String,
    },
}

/// Changes whenever [`stored`] does.
pub(crate) fn stamp(board: &Board) -> Option<String> {
    board.read("exchange/stamp")
}

pub(crate) fn stored(board: &Board, settings: &Settings) -> Option<Pins> {
    let kept = Value::parse(board.read("exchange/file")?.as_bytes()).ok()?;
    pins_of(kept.get("file")?, kept.get("version")?.as_str()?, settings).ok()
}

fn pins_of(file: &Value, version: &str, settings: &Settings) -> Result<Pins, String> {
    let manifest = Manifest::read(file, settings.server());
    let manifest = manifest.map_err(|error| format!("the asset's file is unusable: {error}"))?;
    let mut pins = manifest.into_pins(settings.server());
    pins.asset = settings.exchange.as_ref().map(|exchange| Asset {
        id: exchange.asset_id.clone(),
        version: version.into(),
    });
    Ok(pins)
}

impl Filter {
    /// The first request of a download, if one is due and it is this worker's turn.
    pub(crate) fn begin_download(&self) -> Option<Call> {
        let exchange = self.settings.exchange.as_ref()?;
        self.board
            .take_turn("exchange/due", TURN_SECONDS)
            .then(|| exchange.first())
    }

    /// Takes the answer to `step`, with status 0 if there was none, and returns the next request.
    pub(crate) fn continue_download(&self, step: Step, status: u16, body: &[u8]) -> Option<Call> {
        let exchange = self.settings.exchange.as_ref()?;
        let interval = exchange
            .refresh_interval_sec
            .unwrap_or(USUAL_REFRESH_SECONDS);
        let wait = match self.advance(exchange, step, status, body) {
            Ok(Some(next)) => return Some(next),
            Ok(None) => interval,
            Err(cause) => {
                let signal = match self.loaded() {
                    Some(loaded) => Signal::new(SignalClass::PinStale, &loaded.pins),
                    None => Signal::new(
                        SignalClass::PinUnavailable,
                        &Pins::empty(self.settings.server()),
                    ),
                };
                self.report(&signal.with_detail(cause));
                interval.min(RETRY_SECONDS)
            }
        };
        self.board.write(
            "exchange/due",
            &self.board.host.now().saturating_add(wait).to_string(),
        );
        None
    }

    fn advance(
        &self,
        exchange: &Exchange,
        step: Step,
        status: u16,
        body: &[u8],
    ) -> Result<Option<Call>, String> {
        let what = match step {
            Step::Token => "a token",
            Step::Record(Some(credentials)) if status == 404 => {
                return Ok(Some(exchange.record(credentials, None)));
            }
            Step::Record(_) => "the asset's record",
            Step::File { .. } => "the asset's file",
        };
        match status {
            200 => {}
            0 => {
                return Err(format!(
                    "the request for {what} got no answer; check its cluster"
                ));
            }
            _ => return Err(format!("the request for {what} got HTTP {status}")),
        }
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let reply =
            Value::parse(body).map_err(|error| format!("{what} is not valid JSON: {error}"))?;
        match step {
            Step::Token => {
                let token = reply.get("access_token").and_then(Value::as_str);
                let token = token.filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
                let token = token.ok_or("the token reply holds no usable `access_token`")?;
                Ok(Some(exchange.record(
                    format!("Bearer {token}"),
                    Some(&exchange.version),
                )))
            }
            Step::Record(_) => exchange.file(&reply).map(Some),
            Step::File { version } => self.keep(reply, &version).map(|()| None),
        }
    }

    fn keep(&self, file: Value, version: &str) -> Result<(), String> {
        let pins = pins_of(&file, version, &self.settings)?;
        if self
            .loaded()
            .is_some_and(|before| before.pins.asset != pins.asset)
        {
            self.report(&Signal::new(SignalClass::VersionChanged, &pins));
        }
        let kept = Value::object([("version", version.into()), ("file", file)]).to_string();
        self.board.write("exchange/file", &kept);
        self.board
            .write("exchange/stamp", &Digest::of(kept.as_bytes()).to_string());
        Ok(())
    }
}

impl Exchange {
    fn first(&self) -> Call {
        let (id, secret) = self
            .cred_secret_ref
            .trim()
            .split_once(':')
            .unwrap_or_default();
        if self.auth_type == Auth::Basic {
            let credentials = BASE64_STANDARD.encode(format!("~~~Client~~~:{id}~?~{secret}"));
            return self.record(format!("Basic {credentials}"), Some(&self.version));
        }
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([
            ("grant_type", "client_credentials"),
            ("client_id", id),
            ("client_secret", secret),
        ]);
        let mut call = self.to_api(
            Step::Token,
            "POST",
            &["accounts", "api", "v2", "oauth2", "token"],
        );
        let form = form.finish();
        call.headers
            .push(("content-type", "application/x-www-form-urlencoded".into()));
        call.headers
            .push(("content-length", form.len().to_string()));
        call.body = Some(form);
        call
    }

    /// Where `latest` is not a version's name, the asset's own address gives the newest.
    fn record(&self, credentials: String, version: Option<&str>) -> Call {
        let mut path = vec![
            "exchange",
            "api",
            "v2",
            "assets",
            &self.group_id,
            &self.asset_id,
        ];
        path.extend(version);
        let step = Step::Record((version == Some("latest")).then(|| credentials.clone()));
        let mut call = self.to_api(step, "GET", &path);
        call.headers.push(("authorization", credentials));
        call
    }

    /// The link is pre-signed, and its host must not see our token.
    fn file(&self, record: &Value) -> Result<Call, String> {
        let link = Manifest::link_in_exchange_record(record)
            .ok_or("the asset has no JSON file of MCP metadata")?;
        let link = self
            .base_url
            .join(link)
            .map_err(|_| "the asset's link is no URL")?;
        let version = ["version", "assetVersion"]
            .iter()
            .find_map(|key| record.get(key)?.as_str());
        let step = Step::File {
            version: version.unwrap_or(&self.version).into(),
        };
        Ok(call(
            step,
            "GET",
            &link,
            &self.exchange_file_path_prefix,
            self.file_cluster.as_deref(),
        ))
    }

    fn to_api(&self, step: Step, method: &str, path: &[&str]) -> Call {
        let mut url = self.base_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        call(
            step,
            method,
            &url,
            &self.exchange_path_prefix,
            self.cluster.as_deref(),
        )
    }
}

fn call(step: Step, method: &str, url: &Url, prefix: &str, cluster: Option<&str>) -> Call {
    let path = format!(
        "{}{}",
        prefix.trim_end_matches('/'),
        &url[Position::BeforePath..Position::AfterQuery]
    );
    Call {
        cluster: cluster.or(url.host_str()).unwrap_or_default().into(),
        headers: vec![
            (":method", method.into()),
            (":scheme", url.scheme().into()),
            (
                ":authority",
                url[Position::BeforeHost..Position::AfterPort].into(),
            ),
            (":path", path),
        ],
        body: None,
        step,
    }
}
