//! A scratch folder with its own configuration and home, in which the real binary runs.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Client, Dial, Era, Mock, Process, Run, Transport};

const CONFIG: &str = "pinhold.toml";

/// The `pinhold` binary that Cargo built for this test.
pub fn binary() -> PathBuf {
    env::var_os("CARGO_BIN_EXE_pinhold")
        .map(PathBuf::from)
        .unwrap_or_else(|| {
            // A test that is run by hand lives in `deps`, beside the binary.
            let test = env::current_exe().expect("the test's own path");
            let profile = test.ancestors().nth(2).expect("a target folder");
            profile.join(format!("pinhold{}", env::consts::EXE_SUFFIX))
        })
}

/// A project folder, removed on drop. Commands run in it with a clean environment: their own
/// `HOME` and `PINHOLD_HOME`, and no desktop session to notify or keyring to write to.
pub struct Project {
    root: TempDir,
    folder: PathBuf,
    settings: Mutex<String>,
    env: Mutex<Vec<(String, String)>>,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    /// An empty project, with no `pinhold.toml` yet.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("scratch-").tempdir();
        let root = root.expect("a temporary folder");
        let folder = root.path().join("project");
        for path in [&folder, &root.path().join("home")] {
            fs::create_dir(path).expect("a new folder");
        }
        Self {
            root,
            folder,
            settings: Mutex::default(),
            env: Mutex::default(),
        }
    }

    /// A project with these servers added and pinned, and the mocks' records cleared.
    #[track_caller]
    pub fn pinned<'a>(servers: impl IntoIterator<Item = (&'a str, &'a Mock)>) -> Self {
        let project = Self::new();
        let servers: Vec<_> = servers.into_iter().collect();
        for (name, mock) in &servers {
            project.add(name, mock);
        }
        project.pin();
        for (_, mock) in servers {
            mock.clear();
        }
        project
    }

    /// The folder that commands run in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.join(relative)
    }

    /// The commands' `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// The commands' `PINHOLD_HOME`.
    pub fn pinhold_home(&self) -> PathBuf {
        self.root.path().join("pinhold-home")
    }

    /// Writes a file, making its folders.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("a file's path")).expect("a new folder");
        fs::write(path, contents).expect("a writable file");
        self
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.path(relative);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("{}: {error}", path.display()),
        }
    }

    /// Sets the TOML that stands before the servers, replacing that of an earlier call.
    pub fn configure(&self, toml: &str) -> &Self {
        let mut settings = self.settings.lock();
        let config = self.config();
        let servers = config.strip_prefix(settings.as_str()).unwrap_or(&config);
        *settings = format!("{toml}\n");
        self.write(CONFIG, format!("{settings}{servers}"))
    }

    /// Appends TOML to `pinhold.toml`.
    pub fn append(&self, toml: &str) -> &Self {
        self.write(CONFIG, format!("{}{toml}\n", self.config()))
    }

    /// Adds a server to `pinhold.toml`.
    pub fn add(&self, name: &str, mock: &Mock) -> &Self {
        self.add_with(name, mock, "")
    }

    /// Adds a server, with more TOML for its table.
    pub fn add_with(&self, name: &str, mock: &Mock, toml: &str) -> &Self {
        // A JSON string is also a TOML string.
        let mut endpoint = if mock.transport() == Transport::Stdio {
            let [program, argument] = mock.command();
            format!("command = {}\nargs = {}", json!(program), json!([argument]))
        } else {
            format!("url = {}", json!(mock.url()))
        };
        if let Some(pem) = mock.authority_pem() {
            self.write(format!("{name}-ca.pem"), pem);
            endpoint += &format!("\nca = \"{name}-ca.pem\"");
        }
        self.append(&format!("\n[servers.{name}]\n{endpoint}\n{toml}"))
    }

    fn config(&self) -> String {
        fs::read_to_string(self.path(CONFIG)).unwrap_or_default()
    }

    /// Sets a variable for every later command.
    pub fn set_env(&self, name: &str, value: &str) -> &Self {
        self.env.lock().push((name.into(), value.into()));
        self
    }

    /// `pinhold` with these arguments, ready to adjust and pass to [`Process::spawn`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(args);
        command
    }

    /// Any program, in the project's folder and environment.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let inherited = ["PATH", "TMPDIR", "LLVM_PROFILE_FILE", "RUST_BACKTRACE"];
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.folder)
            .env_clear()
            .envs(env::vars().filter(|(name, _)| inherited.contains(&name.as_str())))
            .env("HOME", self.home())
            .env("USER", "tester")
            .env("DBUS_SESSION_BUS_ADDRESS", "disabled:")
            .env("PINHOLD_HOME", self.pinhold_home())
            .envs(self.env.lock().clone());
        command
    }

    /// Starts `pinhold` and leaves it running.
    #[track_caller]
    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Runs `pinhold` to its end, with no input.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        self.run_with_input(args, "")
    }

    #[track_caller]
    pub fn run_with_input(&self, args: &[&str], input: &str) -> Run {
        let process = self.spawn(args);
        process.write(input);
        process.close_stdin();
        process.wait()
    }

    /// Runs `pin --yes`, which must leave nothing unpinned.
    #[track_caller]
    pub fn pin(&self) -> &Self {
        self.run(&["pin", "--yes"]).exits(0);
        self
    }

    /// The output of `status --format json`.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.run(&["status", "--format", "json"]).json()
    }

    /// Starts `serve` on free ports, and waits until it listens.
    #[track_caller]
    pub fn serve(&self) -> Gateway {
        Gateway::start(self.command(&[]))
    }

    /// A client of `pinhold stdio SERVER`, or of the merged `pinhold stdio` if `server` is empty.
    #[track_caller]
    pub fn stdio(&self, server: &str, era: Era) -> Client {
        self.dial_stdio(server).connect(era)
    }

    /// The same, to adjust before connecting.
    pub fn dial_stdio(&self, server: &str) -> Dial {
        let mut command = self.command(&["stdio"]);
        command.args((!server.is_empty()).then_some(server));
        Dial::stdio(command)
    }
}

/// A running `pinhold serve`.
pub struct Gateway {
    process: Process,
    origin: String,
}

impl Deref for Gateway {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Gateway {
    /// Appends `serve` and its addresses to `pinhold`, and waits until it listens.
    #[track_caller]
    pub fn start(mut pinhold: Command) -> Self {
        pinhold.args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--admin-listen",
            "127.0.0.1:0",
        ]);
        let process = Process::spawn(&mut pinhold);
        let origin = origin_in(&process.wait_for_stderr("listening on http"));
        Self { process, origin }
    }

    /// The URL of a path on the gateway's listener, such as `/healthz`.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// The URL of a path on the admin listener, such as `/metrics`.
    #[track_caller]
    pub fn admin_url(&self, path: &str) -> String {
        origin_in(&self.wait_for_stderr("console on http")) + path
    }

    /// `/mcp/SERVER`, or the merged `/mcp` if `server` is empty.
    pub fn endpoint(&self, server: &str) -> String {
        self.url(format!("/mcp/{server}").trim_end_matches('/'))
    }

    /// A client of [`Gateway::endpoint`].
    #[track_caller]
    pub fn client(&self, server: &str, era: Era) -> Client {
        self.dial(server).connect(era)
    }

    /// The same, to adjust before connecting.
    pub fn dial(&self, server: &str) -> Dial {
        Dial::http(&self.endpoint(server))
    }
}

fn origin_in(line: &str) -> String {
    let (_, rest) = line.split_once("http://").expect("a URL in the line");
    let address = rest.split(['/', ' ']).next().unwrap_or_default();
    format!("http://{address}")
}
