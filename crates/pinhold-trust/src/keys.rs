//! The trusted public keys, and what they make of one signature.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinhold_config::Config;
use pinhold_core::visible;
use pinhold_openpgp::{self as openpgp, Certificate, Rejection};
use pinhold_system::{read_text, write_atomic};

use crate::folder::file_names;
use crate::{Error, ssh};

/// Whose signatures make pins good, and how many it takes.
#[derive(Debug, Clone)]
pub struct Trust {
    dir: PathBuf,
    threshold: usize,
    keys: Vec<TrustedKey>,
    problems: Vec<String>,
}

/// One key of the trust folder.
#[derive(Debug, Clone)]
pub struct TrustedKey {
    /// Its file's name without the extension. Evidence names an approver by this.
    pub name: String,
    pub file: String,
    /// As `ssh-keygen -l` or `gpg --fingerprint` prints it, without spaces.
    pub fingerprint: String,
    /// The SSH comment, or the first OpenPGP user id.
    pub comment: String,
    material: Arc<Material>,
}

#[derive(Debug, PartialEq)]
enum Material {
    Ssh(ssh_key::PublicKey),
    OpenPgp(Box<Certificate>),
}

/// What one signature says about a text.
pub(crate) enum Verdict<'a> {
    Good(&'a TrustedKey),
    /// A trusted key made it, but for another text.
    Mismatch,
    /// With the reason.
    Untrusted(String),
}

impl Trust {
    /// Reads the configuration's trust folder. A folder that does not exist trusts nobody, and a
    /// file that holds no usable key is noted in [`Trust::problems`].
    pub fn load(config: &Config) -> Result<Self, Error> {
        let dir = config.trust_dir();
        let files = file_names(&dir)?.into_iter().map(|name| {
            let text = read_text(&dir.join(&name)).map_err(|error| error.to_string());
            (name, text)
        });
        Ok(Self::from_files(&dir, config.trust.threshold, files))
    }

    /// The same for files that were read elsewhere, each as its name and text.
    pub fn from_files(
        dir: &Path,
        threshold: usize,
        files: impl IntoIterator<Item = (String, Result<String, String>)>,
    ) -> Self {
        let mut trust = Self {
            dir: dir.to_owned(),
            threshold: threshold.max(1),
            keys: Vec::new(),
            problems: Vec::new(),
        };
        for (file, text) in files {
            if file.starts_with('.') || file.ends_with(".md") || file.starts_with("README") {
                continue;
            }
            match text.and_then(|text| TrustedKey::parse(&file, &text)) {
                Ok(keys) => trust.keys.extend(keys),
                Err(cause) => {
                    let path = dir.join(&file).display().to_string();
                    let problem = format!("{} is ignored: {cause}", visible(&path));
                    trust.problems.push(problem);
                }
            }
        }
        trust
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// How many distinct keys must have signed.
    pub fn threshold(&self) -> usize {
        self.threshold
    }

    pub fn keys(&self) -> &[TrustedKey] {
        &self.keys
    }

    /// A sentence for each file that was ignored.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Whether the folder holds no key at all, usable or not.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.problems.is_empty()
    }

    pub fn has(&self, fingerprint: &str) -> bool {
        self.keys.iter().any(|key| key.fingerprint == fingerprint)
    }

    /// What a running gateway that started with `self` trusts now that the folder holds `now`:
    /// removals and revocations count at once, and additions do not.
    #[must_use]
    pub fn tightened(&self, now: &Self) -> Self {
        let mut keys = self.keys.clone();
        keys.retain(|key| now.has(&key.fingerprint));
        // Every copy of a key has to accept a signature, so a newer one can only take away.
        let newer = now.keys.iter().filter(|key| {
            self.has(&key.fingerprint) && self.keys.iter().all(|it| it.material != key.material)
        });
        keys.extend(newer.cloned());
        Self {
            threshold: self.threshold.max(now.threshold),
            keys,
            ..now.clone()
        }
    }

    /// The keys in `now` that `self` lacks.
    pub fn added_in<'a>(&self, now: &'a Self) -> Vec<&'a TrustedKey> {
        let keys = now.keys.iter();
        keys.filter(|key| !self.has(&key.fingerprint)).collect()
    }

    /// Writes the public keys in `text` to the trust folder, in a new file that is named after
    /// `name`, and returns its path.
    pub fn add(&mut self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let safe = |c: char| c.is_ascii_alphanumeric() || "_-@".contains(c);
        let stem = name.replace(|c| !safe(c), "-");
        let extension = if text.contains(openpgp::KEY_HEADER) {
            "asc"
        } else {
            "pub"
        };
        let mut file = format!("{stem}.{extension}");
        for number in 2.. {
            if !self.dir.join(&file).exists() {
                break;
            }
            file = format!("{stem}-{number}.{extension}");
        }
        let path = self.dir.join(&file);
        let keys = TrustedKey::parse(&file, text).map_err(|cause| Error::Key {
            path: name.into(),
            cause,
        })?;
        write_atomic(&path, format!("{}\n", text.trim()).as_bytes())?;
        self.keys.extend(keys);
        Ok(path)
    }

    /// `messages` are the forms of one text; a signature over any of them is good.
    pub(crate) fn judge(&self, signature: &str, messages: &[&str]) -> Verdict<'_> {
        let verdict = match signature.starts_with(openpgp::SIGNATURE_HEADER) {
            true => {
                openpgp::Signature::parse(signature).map(|it| self.judge_openpgp(&it, messages))
            }
            false => ssh::signature(signature).map(|it| self.judge_ssh(&it, messages)),
        };
        verdict.unwrap_or_else(|| Verdict::Untrusted("a signature file is damaged".into()))
    }

    fn judge_ssh(&self, signature: &ssh_key::SshSig, messages: &[&str]) -> Verdict<'_> {
        let found = self.keys.iter().find_map(|key| match &*key.material {
            Material::Ssh(public) if public.key_data() == signature.public_key() => {
                Some((key, public))
            }
            _ => None,
        });
        let Some((key, public)) = found else {
            return self.stranger(&ssh::fingerprint(signature.public_key()));
        };
        if signature.namespace() != ssh::NAMESPACE {
            return Verdict::Untrusted(format!("its namespace is not `{}`", ssh::NAMESPACE));
        }
        let signed = |message: &&str| ssh::verifies(public, signature, message.as_bytes());
        match messages.iter().any(signed) {
            true => Verdict::Good(key),
            false => Verdict::Mismatch,
        }
    }

    fn judge_openpgp(&self, signature: &openpgp::Signature, messages: &[&str]) -> Verdict<'_> {
        let certificates = self.keys.iter().filter_map(|key| match &*key.material {
            Material::OpenPgp(certificate) => Some((key, certificate)),
            Material::Ssh(_) => None,
        });
        let Some((key, _)) = certificates.clone().find(|it| it.1.is_issuer_of(signature)) else {
            return self.stranger(&signature.issuer());
        };
        // A revocation in any copy of the key counts.
        let copies = certificates.filter(|it| it.0.fingerprint == key.fingerprint);
        let check = |message: &&str| {
            let mut copies = copies.clone();
            copies.try_for_each(|(_, copy)| match copy.is_issuer_of(signature) {
                true => copy.verify(signature, message.as_bytes(), now()),
                false => Err(Rejection::NotForSigning),
            })
        };
        match messages
            .iter()
            .map(check)
            .find(|it| *it != Err(Rejection::Mismatch))
        {
            Some(Ok(())) => Verdict::Good(key),
            Some(Err(why)) => Verdict::Untrusted(format!("the key `{}` {why}", visible(&key.name))),
            None => Verdict::Mismatch,
        }
    }

    fn stranger(&self, fingerprint: &str) -> Verdict<'_> {
        Verdict::Untrusted(format!("{fingerprint} is not in {}", self.dir.display()))
    }
}

fn now() -> u64 {
    jiff::Timestamp::now().as_second().unsigned_abs()
}

impl TrustedKey {
    /// The public keys in the text of a key file.
    pub fn parse(file: &str, text: &str) -> Result<Vec<Self>, String> {
        if text.contains("PRIVATE KEY") {
            return Err("it holds a private key; give only the public one".into());
        }
        let key = |fingerprint, comment, material| Self {
            name: file.rsplit_once('.').map_or(file, |it| it.0).to_owned(),
            file: file.to_owned(),
            fingerprint,
            comment,
            material: Arc::new(material),
        };
        let mut keys = Vec::new();
        if text.contains(openpgp::KEY_HEADER) {
            for certificate in Certificate::parse_all(text).ok_or("its OpenPGP key is damaged")? {
                let (fingerprint, user) = (certificate.fingerprint(), certificate.user_id());
                keys.push(key(
                    fingerprint,
                    user,
                    Material::OpenPgp(certificate.into()),
                ));
            }
        } else {
            let lines = text.lines().map(str::trim);
            for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
                let public = ssh::public_key(line)?;
                let fingerprint = ssh::fingerprint(public.key_data());
                let comment = public.comment().to_string();
                keys.push(key(fingerprint, comment, Material::Ssh(public)));
            }
        }
        if keys.is_empty() {
            return Err("it holds no key".into());
        }
        Ok(keys)
    }

    /// Why this key's signatures do not count now, if they do not.
    pub fn problem(&self) -> Option<String> {
        match &*self.material {
            Material::OpenPgp(certificate) => certificate
                .can_sign(now())
                .err()
                .map(|why| format!("it {why}")),
            Material::Ssh(_) => None,
        }
    }
}
