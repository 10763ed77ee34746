//! The only way to [`VerifiedPins`]. Signatures are checked before the text is parsed.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use jiff::{SignedDuration, Timestamp};
use pinhold_config::{Config, Server};
use pinhold_core::diff::diff;
use pinhold_core::{Digest, Pins, visible};

use crate::keys::Verdict;
use crate::{PinFile, Reason, Refusal, Trust, TrustedKey, endpoint_of, remote};

/// How far ahead of ours a signer's clock may be.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(15);

/// Each signature costs a pass over the text.
const MAX_SIGNATURES: usize = 64;

/// Reads and verifies the pins of `server`. `seen` is the highest serial seen for it, or 0.
///
/// For a server with a remote source, these are the last good ones that [`refresh`](crate::refresh)
/// kept. This does not look at the endpoint: call [`VerifiedPins::check_endpoint`] before connecting.
pub fn load(
    config: &Config,
    server: &str,
    trust: &Trust,
    seen: u64,
) -> Result<VerifiedPins, Refusal> {
    match remote::source_of(config, server) {
        Some(source) => remote::load_cached(config, server, source, trust, seen),
        None => PinFile::new(config, server)
            .read()?
            .verify(server, trust, seen),
    }
}

/// The text of a pin file with the signatures that came with it. Nothing is known about either.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signed {
    pub text: String,
    pub signatures: Vec<String>,
}

/// Pins that enough trusted keys signed for this server, and that were current when they were
/// checked. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct VerifiedPins {
    pins: Arc<Pins>,
    signed: Arc<Signed>,
    signers: Vec<TrustedKey>,
    digest: Arc<OnceLock<Digest>>,
}

impl Signed {
    /// Each of `files` may hold several signatures, one after another.
    pub fn new(text: String, files: &[String]) -> Self {
        let blocks = files.iter().flat_map(|file| {
            let mut starts: Vec<usize> = file.match_indices("-----BEGIN ").map(|it| it.0).collect();
            if starts.is_empty() {
                starts.push(0);
            }
            let ends: Vec<usize> = starts[1..].iter().copied().chain([file.len()]).collect();
            starts
                .into_iter()
                .zip(ends)
                .map(|(start, end)| file[start..end].to_owned())
        });
        let signatures = blocks.take(MAX_SIGNATURES).collect();
        Self { text, signatures }
    }

    /// `seen` is the highest serial seen for `server`, or 0.
    pub fn verify(self, server: &str, trust: &Trust, seen: u64) -> Result<VerifiedPins, Refusal> {
        let refuse = |reason| Refusal::new(server, reason);
        let signers = self.enough_signers(trust).map_err(refuse)?;
        let mut pins = self.dangerous_unverified_pins(server)?;
        pins.signed_by = signers.iter().map(|key| key.name.clone()).collect();
        check_date(&pins, seen).map_err(refuse)?;
        check_expiry(&pins).map_err(refuse)?;
        Ok(VerifiedPins {
            pins: Arc::new(pins),
            signed: Arc::new(self),
            digest: Arc::default(),
            signers,
        })
    }

    /// What the text says, whoever wrote it: for showing to a person, never for serving.
    pub fn dangerous_unverified_pins(&self, server: &str) -> Result<Pins, Refusal> {
        let refuse = |reason| Refusal::new(server, reason);
        let pins = Pins::parse(&self.text).map_err(|error| refuse(Reason::Malformed(error)))?;
        if pins.server != server {
            return Err(refuse(Reason::OtherServer(pins.server)));
        }
        Ok(pins)
    }

    /// The distinct trusted keys that signed this text; with none, why not.
    pub fn signers(&self, trust: &Trust) -> Result<Vec<TrustedKey>, Reason> {
        let mut signers: Vec<TrustedKey> = Vec::new();
        let mut failure = Reason::Unsigned;
        for verdict in self.verdicts(trust) {
            match verdict {
                Verdict::Good(key) => {
                    if signers.iter().all(|it| it.fingerprint != key.fingerprint) {
                        signers.push(key.clone());
                    }
                }
                Verdict::Mismatch => failure = Reason::Edited,
                Verdict::Untrusted(_) if matches!(failure, Reason::Edited) => {}
                Verdict::Untrusted(cause) => failure = Reason::Untrusted(cause),
            }
        }
        if signers.is_empty() {
            return Err(failure);
        }
        Ok(signers)
    }

    /// As [`Signed::signers`], if they meet the threshold.
    pub fn enough_signers(&self, trust: &Trust) -> Result<Vec<TrustedKey>, Reason> {
        let signers = self.signers(trust)?;
        let (have, need) = (signers.len(), trust.threshold());
        if have < need {
            return Err(Reason::TooFewSignatures { have, need });
        }
        Ok(signers)
    }

    /// A checkout may have turned the line ends into CRLF. JSON has no raw line end inside a
    /// string, so both forms mean the same.
    pub(crate) fn verdicts<'a>(&self, trust: &'a Trust) -> Vec<Verdict<'a>> {
        let text = &self.text;
        let converted = text.contains('\r').then(|| text.replace("\r\n", "\n"));
        let forms: Vec<&str> = converted.iter().chain([text]).map(String::as_str).collect();
        let signatures = self.signatures.iter();
        signatures.map(|it| trust.judge(it, &forms)).collect()
    }
}

impl VerifiedPins {
    /// For a registry that the operator chose, whose publishing workflow stands in for signatures.
    pub(crate) fn dangerous_from_registry(pins: Pins) -> Self {
        Self {
            signed: Arc::new(Signed::new(pins.to_text(), &[])),
            pins: Arc::new(pins),
            signers: Vec::new(),
            digest: Arc::default(),
        }
    }

    /// The distinct trusted keys that signed.
    pub fn signers(&self) -> &[TrustedKey] {
        &self.signers
    }

    /// The signers' names, for evidence.
    pub fn approvers(&self) -> Vec<String> {
        self.signed_by.clone()
    }

    /// The hash of the file's text. Pins with the same digest are the same.
    pub fn digest(&self) -> Digest {
        *(self.digest).get_or_init(|| Digest::of(self.signed.text.as_bytes()))
    }

    pub fn signed(&self) -> &Signed {
        &self.signed
    }

    /// Whether pins that are being served are still good: they are not once they expire, or once
    /// a key that they need is removed, revoked or expired.
    pub fn recheck(&self, trust: &Trust) -> Result<(), Refusal> {
        if self.asset.is_some() {
            return Ok(());
        }
        let signed = self.signed.enough_signers(trust);
        let checked = signed.and_then(|_| check_expiry(self));
        checked.map_err(|reason| Refusal::new(&self.server, reason))
    }

    /// Refuses a server that is configured otherwise than it was pinned. It must then be neither
    /// started nor contacted.
    pub fn check_endpoint(&self, server: &Server) -> Result<(), Refusal> {
        if self.asset.is_some() {
            return Ok(());
        }
        let pinned = self.endpoint.clone().unwrap_or_default();
        let changes = diff(&pinned, &endpoint_of(server));
        let part = |pointer: &str| {
            let member = pointer.split('/').nth(1).unwrap_or("endpoint");
            format!("`{}`", visible(member))
        };
        let mut parts: Vec<String> = changes.iter().map(|it| part(&it.pointer)).collect();
        parts.dedup();
        if parts.is_empty() {
            return Ok(());
        }
        Err(Refusal::new(&self.server, Reason::EndpointChanged(parts)))
    }
}

impl Deref for VerifiedPins {
    type Target = Pins;

    fn deref(&self) -> &Pins {
        &self.pins
    }
}

/// Refuses pins from the future, and from before the serial `seen`.
pub(crate) fn check_date(pins: &Pins, seen: u64) -> Result<(), Reason> {
    let serial = pins.serial;
    let latest = Timestamp::now().saturating_add(CLOCK_SKEW);
    let latest = latest.unwrap_or(Timestamp::MAX);
    // A clock that once ran fast leaves a serial that the next pins have to pass.
    let serial_lead = i128::from(serial) - i128::from(seen);
    let serial_time = Timestamp::from_millisecond(serial.cast_signed()).unwrap_or(Timestamp::MAX);
    if pins.approved_at > latest {
        Err(Reason::Future(pins.approved_at))
    } else if serial_time > latest && serial_lead > CLOCK_SKEW.as_millis() {
        Err(Reason::Future(serial_time))
    } else if serial < seen {
        Err(Reason::RolledBack { serial, seen })
    } else {
        Ok(())
    }
}

fn check_expiry(pins: &Pins) -> Result<(), Reason> {
    let passed = pins.expires_at.filter(|end| *end <= Timestamp::now());
    passed.map_or(Ok(()), |end| Err(Reason::Expired(end)))
}
