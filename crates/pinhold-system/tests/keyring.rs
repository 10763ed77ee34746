//! The keyring, against a stand-in for `secret-tool`. The folders and programs come from the
//! environment, so each test runs itself again in a process with one of its own.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use pinhold_system::Error;
use pinhold_system::keyring::{self, Place};

/// Keeps 16 bytes, as the real one keeps 8 KiB.
const SECRET_TOOL: &str = r#"#!/bin/sh
case $1 in
store) head -c 16 >"$HOME/kept" ;;
lookup) cat "$HOME/kept" ;;
clear) rm "$HOME/kept" ;;
esac
"#;

/// The scratch home in the second process. In the first, runs the second and returns nothing.
fn scratch_home(own_home: bool) -> Option<PathBuf> {
    if let Some(home) = std::env::var_os("SCRATCH_HOME") {
        return Some(home.into());
    }
    let home = tempfile::tempdir().unwrap();
    let tool = home.path().join("secret-tool");
    fs::write(home.path().join("script"), SECRET_TOOL).unwrap();
    // A file that this process wrote may still be open in another test's child, and so not run.
    Command::new("cp")
        .arg(home.path().join("script"))
        .arg(&tool)
        .status()
        .unwrap();
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    let run = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_clear()
        .envs([("HOME", home.path()), ("SCRATCH_HOME", home.path())])
        .envs(own_home.then(|| ("PINHOLD_HOME", home.path().join("own"))))
        .env("PATH", format!("{}:/usr/bin:/bin", home.path().display()))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&run.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    None
}

#[test]
fn a_secret_goes_to_the_keyring_if_it_fits() {
    let Some(home) = scratch_home(false) else {
        return;
    };
    assert_eq!(keyring::get("crm").unwrap(), None);
    assert_eq!(keyring::set("crm", "short").unwrap(), Place::Keyring);
    assert_eq!(fs::read(home.join("kept")).unwrap(), b"short");
    assert_eq!(keyring::get("crm").unwrap().unwrap(), "short");

    let long = "longer than the keyring takes";
    let Place::File(file) = keyring::set("crm", long).unwrap() else {
        panic!("a cut secret was trusted");
    };
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(keyring::get("crm").unwrap().unwrap(), long);
    assert!(keyring::delete("crm").unwrap());
    assert_eq!(keyring::get("crm").unwrap(), None);
}

#[test]
fn a_keyring_that_does_not_answer_is_not_taken_for_an_empty_one() {
    let Some(home) = scratch_home(false) else {
        return;
    };
    keyring::set("crm", "short").unwrap();
    fs::remove_file(home.join("kept")).unwrap();
    assert!(matches!(keyring::get("crm"), Err(Error::Keyring { .. })));
}

#[test]
fn pinhold_home_holds_everything() {
    let Some(home) = scratch_home(true) else {
        return;
    };
    let place = keyring::set("crm", "short").unwrap();
    assert!(matches!(place, Place::File(file) if file.starts_with(home.join("own"))));
    assert!(!home.join("kept").exists());
}
