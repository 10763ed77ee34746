//! Secrets at rest: in the system's keyring, or in a private file where there is none.
//!
//! Each secret has a file in pinhold's home that either holds it or says that the keyring does,
//! so processes that differ in their access to the keyring never read different values. With
//! `PINHOLD_HOME` set, the file always holds it. Every call blocks; callers that read, change and
//! write a secret hold a [`FileLock`](crate::FileLock) meanwhile.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::desktop::session_command;
use crate::folders::chosen_home;
use crate::{Error, data_dir, read_text, write_private};

const IN_FILE: &str = "pinhold-secret 1 file\n";
const IN_KEYRING: &str = "pinhold-secret 1 keyring\n";

/// Where a secret went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Keyring,
    File(PathBuf),
}

/// Stores `secret` under `name`, which is short (up to 80 bytes) and not itself secret.
pub fn set(name: &str, secret: &str) -> Result<Place, Error> {
    let path = path_of(name)?;
    if chosen_home().is_none() && store(&key_of(name), secret) {
        write_private(&path, IN_KEYRING.as_bytes())?;
        return Ok(Place::Keyring);
    }
    write_private(&path, format!("{IN_FILE}{secret}").as_bytes())?;
    Ok(Place::File(path))
}

/// The secret stored under `name`, if there is one.
pub fn get(name: &str) -> Result<Option<String>, Error> {
    let path = path_of(name)?;
    let text = match read_text(&path) {
        Err(error) if error.is_not_found() => return Ok(None),
        other => other?,
    };
    if let Some(secret) = text.strip_prefix(IN_FILE) {
        Ok(Some(secret.to_owned()))
    } else if text == IN_KEYRING {
        let secret = look_up(&key_of(name)).ok_or_else(|| Error::Keyring { name: name.into() })?;
        Ok(Some(secret))
    } else {
        Err(Error::UnknownFormat { path })
    }
}

/// Forgets the secret stored under `name`, and says whether there was one.
pub fn delete(name: &str) -> Result<bool, Error> {
    let path = path_of(name)?;
    match read_text(&path) {
        Err(error) if error.is_not_found() => return Ok(false),
        Ok(text) if text == IN_KEYRING => {
            let cleared = tool("clear", "delete-generic-password", &key_of(name)).status();
            if !cleared.is_ok_and(|status| status.success()) {
                return Err(Error::Keyring { name: name.into() });
            }
        }
        _ => {}
    }
    std::fs::remove_file(&path).map_err(Error::io("remove", &path))?;
    Ok(true)
}

fn path_of(name: &str) -> Result<PathBuf, Error> {
    Ok(data_dir()?.join("secrets").join(key_of(name)))
}

/// `name` in characters that are safe in a file name and on a command line.
fn key_of(name: &str) -> String {
    name.bytes().fold(String::from("s-"), |mut key, byte| {
        if matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-') {
            key.push(byte.into());
        } else {
            let _ = write!(key, "_{byte:02x}");
        }
        key
    })
}

/// libsecret's `secret-tool`, or `security` on macOS, about to act on one entry.
fn tool(libsecret_verb: &str, macos_verb: &str, key: &str) -> Command {
    let mut command;
    if cfg!(target_os = "macos") {
        command = session_command("security");
        command.args([macos_verb, "-s", "pinhold", "-a", key]);
    } else {
        command = session_command("secret-tool");
        command.args([libsecret_verb, "service", "pinhold", "account", key]);
    }
    command
}

fn look_up(key: &str) -> Option<String> {
    let mut command = tool("lookup", "find-generic-password", key);
    if cfg!(target_os = "macos") {
        command.arg("-w");
    }
    let output = command.stdout(Stdio::piped()).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let secret = text.strip_suffix('\n').unwrap_or(&text);
    output.status.success().then(|| secret.to_owned())
}

/// Whether the keyring now holds `secret`. It travels on standard input, because other users
/// can read a process's arguments.
fn store(key: &str, secret: &str) -> bool {
    let (mut command, input);
    if cfg!(target_os = "macos") {
        command = session_command("security");
        command.arg("-i");
        let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        input = format!("add-generic-password -U -s pinhold -a {key} -X {hex}\n");
    } else {
        command = session_command("secret-tool");
        command.args([
            "store",
            "--label=pinhold",
            "service",
            "pinhold",
            "account",
            key,
        ]);
        input = secret.to_owned();
    }
    let Ok(mut child) = command.stdin(Stdio::piped()).spawn() else {
        return false;
    };
    if let Some(mut stdin) = child.stdin.take() {
        let _ = stdin.write_all(input.as_bytes());
    }
    // Both tools cut long input short without a word, so only reading it back proves anything.
    child.wait().is_ok_and(|status| status.success()) && look_up(key).as_deref() == Some(secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_the_folder_or_collide() {
        assert_eq!(key_of("../A_b"), "s-_2e_2e_2f_41_5fb");
    }
}
