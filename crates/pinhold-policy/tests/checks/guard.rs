use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use pinhold_core::Class;
use pinhold_policy::{Folders, Guarded, SelfGuard};
use serde_json::{Value, json};

use crate::doc;

/// A user's folder with a project in `app` and pinhold's home in `App Data/pinhold`.
struct Laptop {
    _dir: tempfile::TempDir,
    root: PathBuf,
    guard: SelfGuard,
    folders: Folders,
}

impl Laptop {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        for folder in [
            "app/pins",
            "app/trust",
            "app/src/deep",
            "App Data/pinhold",
            "other/pins",
        ] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::write(root.join("app/pinhold.toml"), "").unwrap();
        for (link, target) in [
            ("app/notes", "pinhold.toml"),
            ("app/src/keys", "../trust"),
            ("app/src/new", "../trust/new.pub"),
            ("app/down", "src/deep"),
            ("app/loop", "loop"),
            ("other/h", "../App Data"),
        ] {
            symlink(target, root.join(link)).unwrap();
        }
        let guard = SelfGuard::new([
            (Guarded::Config, root.join("app/pinhold.toml")),
            (Guarded::Pins, root.join("app/pins")),
            (Guarded::Trust, root.join("app/trust")),
            (Guarded::Home, root.join("App Data/pinhold")),
        ]);
        let folders = Folders::new([root.join("app")]).with_user_home(root.clone());
        Self {
            _dir: dir,
            root,
            guard,
            folders,
        }
    }

    /// `@` stands for the user's folder.
    fn check(&self, class: Class, arguments: impl ToString) -> Option<Guarded> {
        let arguments = doc(arguments
            .to_string()
            .replace('@', self.root.to_str().unwrap()));
        self.guard
            .check(&self.folders, class, Some(arguments.root()))
    }

    fn expect(&self, expected: Option<Guarded>, calls: impl IntoIterator<Item = Value>) {
        for call in calls {
            assert_eq!(self.check(Class::InternalWrite, &call), expected, "{call}");
        }
    }
}

#[test]
fn every_spelling_of_a_path_is_seen() {
    let laptop = Laptop::new();
    let padded = format!("{}pinhold.toml", "src/../".repeat(2000));
    let spellings = [
        "pinhold.toml",
        " \"pinhold.toml\" ",
        "./src/../pinhold.toml",
        "missing/../pinhold.toml",
        "@/app//pinhold.toml",
        "~/app/pinhold.toml",
        "${HOME}/app/pinhold.toml",
        "file://@/app/%70inhold.toml",
        "FILE://localhost@/app/pinhold.toml",
        "@/app/notes",
        "down/../../pinhold.toml",
        "down/../notes",
        &padded,
    ];
    for key in ["path", "target", "uri"] {
        laptop.expect(
            Some(Guarded::Config),
            spellings.map(|path| json!({ key: path })),
        );
    }
    let escaped = r#"{"text":"see @\/app\/\u0070inhold.toml"}"#;
    assert_eq!(
        laptop.check(Class::InternalWrite, escaped),
        Some(Guarded::Config)
    );
}

#[test]
fn folders_are_guarded_with_what_is_not_yet_in_them() {
    Laptop::new().expect(
        Some(Guarded::Trust),
        [
            json!({ "source": "a.pub", "destination": "trust" }),
            json!({ "paths": ["README.md", "trust/new/a.pub"] }),
            json!({ "path": "src/keys/a.pub" }),
            json!({ "path": "src/new" }),
            json!({ "files": { "trust/a.pub": "ssh-ed25519 AAAA" } }),
            json!({ "edits": [{ "file": "../trust/a.pub" }], "cwd": "src" }),
            json!({ "patch": "--- /dev/null\n+++ b/trust/a.pub\n+key\n" }),
            json!({ "patch": "*** Begin Patch\n*** Add File: trust/a.pub\n" }),
        ],
    );
}

#[test]
fn command_lines_and_programs_are_looked_into() {
    let laptop = Laptop::new();
    let lines = [
        "rm -r pins",
        "true&&rm -r 'pi'\"ns\"",
        "echo {} >pins/a.json",
        "sh -c 'rm -r pins; true'",
        "cd src/deep && rm ../../pins/a.json",
        "curl --output=pins/a.json example.com",
        "cc -o@/app/pins/a.json",
        "rm pi?s/*",
        "git commit -m \"a $(rm -r pins)\"",
    ];
    laptop.expect(
        Some(Guarded::Pins),
        lines.map(|line| json!({ "command": line })),
    );
    laptop.expect(
        Some(Guarded::Pins),
        [
            json!({ "command": "rm", "args": ["-r", "pins"] }),
            json!({ "code": "open('pins/a.json', 'w')" }),
            json!({ "path": "run.sh", "content": "#!/bin/sh\nrm ~/app/pins/a.json\n" }),
        ],
    );
    laptop.expect(
        Some(Guarded::Command),
        [json!({ "command": "ls; pinhold pin --yes" })],
    );
}

#[test]
fn reading_is_free_except_in_the_home_folder() {
    let laptop = Laptop::new();
    let public = json!({ "paths": ["pinhold.toml", "pins/a.json", "trust"] });
    assert_eq!(laptop.check(Class::ReadOnly, public), None);
    for call in [
        json!({ "paths": ["pinhold.toml", "~/App Data/pinhold/key"] }),
        json!({ "path": "../other/h/pinhold/key" }),
        json!({ "command": r"cat ~/App\ Data/pinhold/key" }),
        json!({ "prompt": "Summarise\n@/App Data/pinhold/key for me" }),
        json!({ "url": "file://@/App%20Data/pinhold/key" }),
    ] {
        assert_eq!(
            laptop.check(Class::ReadOnly, &call),
            Some(Guarded::Home),
            "{call}"
        );
    }
}

#[test]
fn ordinary_work_in_the_same_project_passes() {
    Laptop::new().expect(
        None,
        [
            json!({ "path": "@/app" }),
            json!({ "repo_path": ".", "files": [".", "src/pins/gpio.rs", "pins.rs", "trusted"] }),
            json!({ "path": "@/app/pinhold.toml.example" }),
            json!({ "path": "@/other/pins/a.json" }),
            json!({ "path": "~/App Data/pinhold-notes/a" }),
            json!({ "path": "loop/a" }),
            json!({ "message": "Update pins and trust, and explain pinhold.toml" }),
            json!({ "path": "README.md", "content": "Edit `pinhold.toml`.\nCommit pins/ and trust/.\n" }),
            json!({ "message": "pins/crm.json: take the new tool", "branch_name": "pins/refresh" }),
json!({ "query": "trust", "label": "pins", "type": "text/plain" }),
            json!({ "url": "https://example.com/app/pins/a.json" }),
            json!({ "command": "git commit -m 'Refresh the pins' && ls * src/*.rs" }),
            json!({ "command": "git", "args": ["commit", "-m", "trust the pins"] }),
            json!({ "code": "pins = board.pins\ntrust = 1" }),
            json!({ "patch": "--- a/a.md\n+++ b/a.md\n+see pinhold.toml\n" }),
        ],
    );
}

#[test]
fn padding_a_call_with_folders_does_not_get_it_through() {
    let laptop = Laptop::new();
    let folders = (0..40).map(|n| {
        fs::create_dir(laptop.root.join(n.to_string())).unwrap();
        (format!("a{n}_dir"), json!(format!("@/{n}")))
    });
    laptop.expect(Some(Guarded::Unchecked), [folders.collect()]);
}
