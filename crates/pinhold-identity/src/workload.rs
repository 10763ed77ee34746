//! Follows the SPIFFE Workload API. While it is away, the last identity stays in use. Once it
//! denies permission there is none, as its standard asks, until it sends another.

mod grpc;
mod protobuf;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::RwLock;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use self::grpc::{Address, Failure, Stream};
use self::protobuf::{field, fields};
use crate::identity::JwtKeys;
use crate::jwt::Keys;
use crate::{Bundles, Error, Material, Svid};

/// An agent that has just started takes a few seconds to learn of a new workload.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_secs(1);

pub struct Workload {
    address: Address,
    material: Shared,
    jwt_keys: Arc<RwLock<JwtKeys>>,
}

impl Workload {
    /// Its own thread does the work, so that commands with no runtime can have an identity.
    pub fn follow(address: &str) -> Result<Self, Error> {
        let address = Address::parse(address).map_err(Error::Workload)?;
        let (report, first) = mpsc::channel();
        let jwt_keys = Arc::<RwLock<JwtKeys>>::default();
        let (to, keys) = (address.clone(), jwt_keys.clone());
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build();
        let runtime = runtime.map_err(|error| Error::Workload(error.to_string()))?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    () = follow_x509(&to, report) => {}
                    () = follow_jwt_keys(&to, &keys) => {}
                }
            })
        });
        let (deadline, mut cause) = (std::time::Instant::now() + PATIENCE, "no answer".into());
        loop {
            match first.recv_timeout(deadline.saturating_duration_since(std::time::Instant::now()))
            {
                Ok(Ok(material)) => {
                    return Ok(Self {
                        address,
                        material,
                        jwt_keys,
                    });
                }
                Ok(Err(latest)) => cause = latest,
                Err(_) => return Err(Error::Workload(cause)),
            }
        }
    }

    pub fn material(&self) -> Result<Arc<Material>, Error> {
        self.material.read().clone().ok_or(Error::Withdrawn)
    }

    pub fn jwt_keys(&self) -> JwtKeys {
        self.jwt_keys.read().clone()
    }

    pub async fn jwt(&self, audience: &str) -> Result<String, Error> {
        let id = self.material()?.svid.id.clone();
        let request = protobuf::message(&[(1, audience), (2, id.as_str())]);
        let fetch = async {
            let mut stream = Stream::open(&self.address, "FetchJWTSVID", &request).await?;
            let reply = stream.next().await?;
            String::from_utf8(field(field(&reply, 1)?, 2)?.to_vec()).map_err(Failure::from)
        };
        let fetched = tokio::time::timeout(PATIENCE, fetch).await;
        (fetched.unwrap_or(Err("no answer".into()))).map_err(|it| Error::Workload(it.cause))
    }
}

type Shared = Arc<RwLock<Option<Arc<Material>>>>;

/// Reports each failure until the first identity, and then that. It ends if nobody waits any more.
async fn follow_x509(address: &Address, report: mpsc::Sender<Result<Shared, String>>) {
    let (mut shared, mut complained) = (None::<Shared>, false);
    loop {
        let follow = async {
            let mut stream = Stream::open(address, "FetchX509SVID", &[]).await?;
            loop {
                let material = Some(Arc::new(material(&stream.next().await?)?));
                complained = false;
                match &shared {
                    Some(shared) => *shared.write() = material,
                    None => _ = report.send(Ok(shared.insert(Arc::new(material.into())).clone())),
                }
            }
        };
        let Err::<Infallible, Failure>(Failure { cause, denied }) = follow.await;
        if shared.is_none() {
            if report.send(Err(cause)).is_err() {
                return;
            }
        } else if denied {
            if shared.as_ref().and_then(|it| it.write().take()).is_some() {
                crate::warn(Error::Withdrawn);
            }
        } else if !std::mem::replace(&mut complained, true) {
            crate::warn(format_args!(
                "lost the Workload API ({cause}); trying again"
            ));
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Not every provider has JWT identities, so a failure here only leaves those refused.
async fn follow_jwt_keys(address: &Address, shared: &RwLock<JwtKeys>) {
    loop {
        let follow = async {
            let mut stream = Stream::open(address, "FetchJWTBundles", &[]).await?;
            loop {
                let reply = stream.next().await?;
                let bundles = by_domain(&reply, 1).unwrap_or_default().into_iter();
                let keys = bundles.filter_map(|(name, json)| Some((name, Keys::parse(json).ok()?)));
                *shared.write() = Arc::new(keys.collect());
            }
        };
        let Err::<Infallible, Failure>(failure) = follow.await;
        if failure.denied {
            *shared.write() = JwtKeys::default();
        }
        tokio::time::sleep(5 * RETRY).await;
    }
}

/// Reads an `X509SVIDResponse`. Its first identity is the workload's default one.
fn material(reply: &[u8]) -> Result<Material, String> {
    let first = field(reply, 1)?;
    let key = PrivatePkcs8KeyDer::from(field(first, 3)?.to_vec());
    let svid = Svid::new(certificates(field(first, 2)?)?, key.into())?;
    let mut bundles = Bundles::default();
    bundles.add(svid.id.trust_domain(), &certificates(field(first, 4)?)?)?;
    for (domain, bundle) in by_domain(reply, 3)? {
        bundles.add(&domain, &certificates(bundle)?)?;
    }
    Ok(Material { svid, bundles })
}

/// A map whose keys are trust domains, which providers write with or without the scheme.
fn by_domain(message: &[u8], number: u64) -> Result<HashMap<String, &[u8]>, String> {
    let entries = fields(message, number)?.into_iter().map(|entry| {
        let name = String::from_utf8_lossy(field(entry, 1)?);
        let bundle = field(entry, 2).unwrap_or_default();
        Ok((name.trim_start_matches("spiffe://").to_owned(), bundle))
    });
    entries.collect()
}

/// Splits DER certificates that follow each other.
fn certificates(mut bytes: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let mut all = Vec::new();
    while !bytes.is_empty() {
        let length = match *bytes {
            [0x30, 0x81, length, ..] => Some(3 + usize::from(length)),
            [0x30, 0x82, high, low, ..] => Some(4 + usize::from(u16::from_be_bytes([high, low]))),
            _ => None,
        };
        let split = length.and_then(|length| bytes.split_at_checked(length));
        let (certificate, rest) = split.ok_or("it sent a damaged certificate")?;
        all.push(certificate.to_vec().into());
        bytes = rest;
    }
    Ok(all)
}
