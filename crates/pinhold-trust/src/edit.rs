//! The one way in which pins are written: on top of pins that verify, and only if nobody else has
//! changed them meanwhile.

use std::path::PathBuf;

use jiff::Timestamp;
use pinhold_config::Config;
use pinhold_core::Pins;
use pinhold_system::{FileLock, data_dir, user_name};

use crate::keys::Verdict;
use crate::verify::check_date;
use crate::{Error, PinFile, Reason, Refusal, Signed, Signer, Trust};

/// A change to one server's pins that has been started.
pub struct Edit {
    file: PinFile,
    lock: PathBuf,
    /// What was on disk at the start.
    before: Option<Signed>,
    current: Pins,
    seen: u64,
}

/// Pins that have been written.
#[derive(Debug, Clone)]
pub struct Saved {
    pub path: PathBuf,
    /// Record this as seen, once no signature is missing.
    pub serial: u64,
    /// How many more keys must sign before the pins are used.
    pub missing_signatures: usize,
}

impl Edit {
    /// Starts from the pins of `server`, or from none if it has none yet. They must verify, except
    /// that they may have expired, and need no other signature if `signer` has signed them.
    /// `seen` is the highest serial seen for the server, or 0.
    pub fn open(
        config: &Config,
        server: &str,
        trust: &Trust,
        seen: u64,
        signer: Option<&Signer>,
    ) -> Result<Self, Error> {
        let mut edit = Self::start(config, server, seen)?;
        let Some(before) = &edit.before else {
            return Ok(edit);
        };
        let refuse = |reason| Refusal::new(server, reason);
        let signers = before.signers(trust).map_err(refuse)?;
        let own = signer.map(Signer::fingerprint);
        if signers
            .iter()
            .all(|it| Some(&it.fingerprint) != own.as_ref())
        {
            before.enough_signers(trust).map_err(refuse)?;
        }
        edit.current = before.dangerous_unverified_pins(server)?;
        check_date(&edit.current, seen).map_err(refuse)?;
        Ok(edit)
    }

    /// Starts from the pins as they stand, whoever wrote them. Show them before signing.
    pub fn dangerous_open_unverified(
        config: &Config,
        server: &str,
        seen: u64,
    ) -> Result<Self, Error> {
        let mut edit = Self::start(config, server, seen)?;
        let before = edit.before.as_ref();
        let before = before.ok_or_else(|| Refusal::new(server, Reason::Missing))?;
        edit.current = before.dangerous_unverified_pins(server)?;
        Ok(edit)
    }

    fn start(config: &Config, server: &str, seen: u64) -> Result<Self, Error> {
        if config
            .servers
            .get(server)
            .is_some_and(|it| it.source.is_some())
        {
            return Err(Error::Remote(server.to_owned()));
        }
        let file = PinFile::new(config, server);
        Ok(Self {
            before: read_if_present(&file)?,
            file,
            // Several configurations may share a pins folder, so the lock is the user's.
            lock: data_dir()?.join("pins.lock"),
            current: Pins::empty(server),
            seen,
        })
    }

    /// The pins to build on.
    pub fn current(&self) -> &Pins {
        &self.current
    }

    /// The file and its signatures; `None` if the server has not been pinned.
    pub fn signed(&self) -> Option<&Signed> {
        self.before.as_ref()
    }

    pub fn is_first(&self) -> bool {
        self.before.is_none()
    }

    /// Why the pins need a new serial before a signature is of any use, if they do.
    pub fn needs_new_serial(&self) -> Option<Reason> {
        check_date(&self.current, self.seen).err()
    }

    /// Gives `pins` a new serial, signs them in the user's name and writes them.
    pub fn commit(self, pins: Pins, signer: &Signer, trust: &Trust) -> Result<Saved, Error> {
        self.commit_as(&user_name(), pins, signer, trust)
    }

    /// As [`Edit::commit`], naming `who` as the approver.
    pub fn commit_as(
        self,
        who: &str,
        mut pins: Pins,
        signer: &Signer,
        trust: &Trust,
    ) -> Result<Saved, Error> {
        let before = match self.needs_new_serial() {
            Some(Reason::Future(_)) => 0,
            _ => self.current.serial,
        };
        pins.stamp(who, Timestamp::now(), self.seen.max(before));
        let signed = sign(pins.to_text(), signer, trust)?;
        // Never write what could not be read back.
        signed.dangerous_unverified_pins(&self.current.server)?;
        let _lock = self.lock_unchanged()?;
        self.file.replace(&signed.text, &signed.signatures[0])?;
        Ok(Saved {
            path: self.file.path(),
            serial: pins.serial,
            missing_signatures: trust.threshold() - 1,
        })
    }

    /// Adds a signature to the pins as they stand. Reverted ones get a new serial.
    pub fn cosign(self, signer: &Signer, trust: &Trust) -> Result<Saved, Error> {
        let (Some(before), None) = (&self.before, self.needs_new_serial()) else {
            let pins = self.current.clone();
            return self.commit(pins, signer, trust);
        };
        let signed = sign(before.text.replace("\r\n", "\n"), signer, trust)?;
        let _lock = self.lock_unchanged()?;
        let own = signer.fingerprint();
        self.file.add_signature(&signed.signatures[0], |other| {
            match trust.judge(other, &[&signed.text, &before.text]) {
                Verdict::Good(key) => key.fingerprint == own,
                Verdict::Mismatch => true,
                // Another deployment may trust that key.
                Verdict::Untrusted(_) => false,
            }
        })?;
        let signers = self.file.read()?.signers(trust).unwrap_or_default();
        Ok(Saved {
            path: self.file.path(),
            serial: self.current.serial,
            missing_signatures: trust.threshold().saturating_sub(signers.len()),
        })
    }

    fn lock_unchanged(&self) -> Result<FileLock, Error> {
        let lock = FileLock::acquire(&self.lock)?;
        let now = read_if_present(&self.file)?;
        if now.as_ref().map(|it| &it.text) != self.before.as_ref().map(|it| &it.text) {
            return Err(Error::Raced(self.current.server.clone()));
        }
        Ok(lock)
    }
}

fn read_if_present(file: &PinFile) -> Result<Option<Signed>, Refusal> {
    match file.read() {
        Err(refusal) if matches!(refusal.reason, Reason::Missing) => Ok(None),
        signed => signed.map(Some),
    }
}

/// Signs, and checks the signature as a gateway would, so that good pins are never replaced by
/// ones that nobody accepts.
fn sign(text: String, signer: &Signer, trust: &Trust) -> Result<Signed, Error> {
    let signatures = vec![signer.sign(&text)?];
    let signed = Signed { text, signatures };
    let cause = match signed.signers(trust) {
        Ok(_) => return Ok(signed),
        Err(Reason::Untrusted(cause)) => cause,
        Err(_) => "its signature does not verify".to_owned(),
    };
    Err(Error::SignerNotTrusted { cause })
}
