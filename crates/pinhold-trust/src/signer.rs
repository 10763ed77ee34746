//! The keys that can sign: pinhold's personal key, or one of the user's own.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pinhold_system::{create_private, data_dir, random_bytes, read_text, user_name};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey, PublicKey};

use crate::{Error, Trust, TrustedKey, ssh};

/// Something that signs. It holds a secret, so it has no `Debug`.
pub struct Signer {
    fingerprint: String,
    public_key: String,
    how: How,
}

enum How {
    InProcess(Box<PrivateKey>),
    /// `ssh-keygen` knows passphrases, agents and hardware keys.
    SshKeygen(PathBuf),
    /// The id as the user gave it, since it may choose a subkey.
    Gpg(String),
}

impl Signer {
    /// The user's personal key in pinhold's home, which is made on first use. Making it does not
    /// make it trusted.
    pub fn personal() -> Result<Self, Error> {
        let path = Self::personal_path()?;
        if !path.exists() {
            let pair = Ed25519Keypair::from_seed(&random_bytes());
            let key = PrivateKey::new(pair.into(), format!("{} (pinhold)", user_name()));
            let text = key.and_then(|key| key.to_openssh(LineEnding::LF));
            create_private(&path, text.map_err(unusable(&path))?.as_bytes())?;
        }
        Self::ssh_key(&path)
    }

    pub fn personal_path() -> Result<PathBuf, Error> {
        Ok(data_dir()?.join("signing_key"))
    }

    /// An SSH private key, or the public key of one that `ssh-agent` holds.
    pub fn ssh_key(path: &Path) -> Result<Self, Error> {
        let text = read_text(path)?.replace("\r\n", "\n");
        let through_ssh_keygen = |public| Self::of_ssh(&public, How::SshKeygen(path.to_owned()));
        if !text.contains("PRIVATE KEY") {
            let public = ssh::public_key(text.trim()).map_err(unusable(path))?;
            return Ok(through_ssh_keygen(public));
        }
        let advice = "it is not in OpenSSH's format; convert it with `ssh-keygen -p -f FILE`";
        let key = PrivateKey::from_openssh(text.trim()).map_err(|_| unusable(path)(advice))?;
        let public = key.public_key().clone();
        if key.is_encrypted() || key.algorithm() != Algorithm::Ed25519 {
            return Ok(through_ssh_keygen(public));
        }
        Ok(Self::of_ssh(&public, How::InProcess(Box::new(key))))
    }

    fn of_ssh(public: &PublicKey, how: How) -> Self {
        Self {
            fingerprint: ssh::fingerprint(public.key_data()),
            public_key: public.to_string(),
            how,
        }
    }

    /// The OpenPGP key that the user's `gpg` knows as `id`.
    pub fn gpg_key(id: &str) -> Result<Self, Error> {
        let public_key = run("gpg", "", |command| {
            let options = [
                "--batch",
                "--quiet",
                "--armor",
                "--export-options",
                "export-minimal",
            ];
            command
                .args(options)
                .args(["--export", "--", id.trim_end_matches('!')]);
        })?;
        let refuse = unusable(Path::new(id));
        let key = match &TrustedKey::parse(id, &public_key).unwrap_or_default()[..] {
            [only] => only.clone(),
            [] => {
                return Err(refuse(
                    "gpg has no such key; see `gpg --list-secret-keys`".into(),
                ));
            }
            _ => return Err(refuse("it names several keys; give a fingerprint".into())),
        };
        if let Some(problem) = key.problem() {
            return Err(refuse(problem));
        }
        Ok(Self {
            fingerprint: key.fingerprint,
            public_key,
            how: How::Gpg(id.to_owned()),
        })
    }

    /// The same as [`TrustedKey::fingerprint`](crate::TrustedKey::fingerprint) gives for this key.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    /// The text of the public key, for a trust folder.
    pub fn public_key(&self) -> String {
        self.public_key.clone()
    }

    /// Refuses a key that `trust` lacks, so that nobody reviews in vain. With no keys at all it
    /// passes, since the first pin then trusts it.
    pub fn check_trusted(&self, trust: &Trust) -> Result<(), Error> {
        if trust.is_empty() || trust.has(&self.fingerprint()) {
            return Ok(());
        }
        let cause = format!("{} is not in {}", self.fingerprint(), trust.dir().display());
        Err(Error::SignerNotTrusted { cause })
    }

    /// The text of a detached signature over `text`.
    pub(crate) fn sign(&self, text: &str) -> Result<String, Error> {
        match &self.how {
            How::InProcess(key) => key
                .sign(ssh::NAMESPACE, HashAlg::Sha256, text.as_bytes())
                .and_then(|signature| signature.to_pem(LineEnding::LF))
                .map_err(|cause| Error::Signing {
                    program: "the SSH key",
                    cause: cause.to_string(),
                }),
            How::SshKeygen(path) => run("ssh-keygen", text, |command| {
                let options = ["-q", "-Y", "sign", "-n", ssh::NAMESPACE, "-f"];
                command.args(options).arg(path);
            }),
            How::Gpg(id) => run("gpg", text, |command| {
                let options = [
                    "--quiet",
                    "--armor",
                    "--detach-sign",
                    "--digest-algo",
                    "SHA512",
                ];
                command.args(options).arg(format!("--local-user={id}"));
            }),
        }
    }
}

fn unusable<E: ToString>(path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::Key {
        path: path.to_owned(),
        cause: cause.to_string(),
    }
}

/// Runs `program` on `input` and returns what it prints. It asks for any passphrase by itself.
fn run(
    program: &'static str,
    input: &str,
    arguments: impl FnOnce(&mut Command),
) -> Result<String, Error> {
    let failed = |cause| Error::Signing { program, cause };
    let mut command = Command::new(program);
    arguments(&mut command);
    // Its messages, such as a request to touch a hardware key, are for the user to see at once.
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| failed(format!("{error}; install it, or put it in PATH")))?;
    if let Some(mut stdin) = child.stdin.take() {
        // If it stops reading, its exit status says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    let output = child.wait_with_output();
    let output = output.map_err(|error| failed(error.to_string()))?;
    if !output.status.success() {
        return Err(failed(format!("it ended with {}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
