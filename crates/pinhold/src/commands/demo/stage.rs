//! A scratch set-up with a home of its own, in which the real commands run against stand-in
//! servers. `demo` and `drill` play on it; nothing of the user's is read or written.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pinhold_mcp::upstream::{Connection, Event, Listener, Options, Outgoing, Target};
use pinhold_mcp::{Era, Message, Payload};
use serde_json::Value;
use tempfile::TempDir;

use crate::commands::stand_in;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Stage {
    folder: TempDir,
    program: PathBuf,
}

/// A client of `pinhold stdio`.
pub struct Agent(Connection);

struct Deaf;

impl Stage {
    pub fn new() -> anyhow::Result<Stage> {
        let folder = tempfile::Builder::new().prefix("pinhold-").tempdir();
        let folder = folder.context("cannot make a scratch folder; check TMPDIR")?;
        Ok(Stage {
            folder,
            program: std::env::current_exe()?,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The lines of `pinhold.toml` that make `server` a stand-in.
    pub fn endpoint(&self, server: &str) -> String {
        let command = toml_edit::Value::from(self.program.to_string_lossy().into_owned());
        let args = toml_edit::Array::from_iter(["stand-in".to_owned(), format!("{server}.spec")]);
        format!("command = {command}\nargs = {args}\n")
    }

    /// Sets what a stand-in shows, also while it runs.
    pub fn show(&self, server: &str, spec: &Value) -> anyhow::Result<()> {
        let path = self.path(&format!("{server}.spec"));
        Ok(pinhold_system::write_atomic(
            &path,
            spec.to_string().as_bytes(),
        )?)
    }

    /// The `params` of each call that has reached a stand-in, by its own record.
    pub fn received(&self, server: &str) -> anyhow::Result<Vec<Value>> {
        match pinhold_system::read_text(&stand_in::calls_file(
            &self.path(&format!("{server}.spec")),
        )) {
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            text => Ok(text?
                .lines()
                .map(serde_json::from_str)
                .collect::<Result<_, _>>()?),
        }
    }

    /// `pinhold` with these arguments, on this stage.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(self.folder.path());
        command
            .env("PINHOLD_HOME", self.path("home"))
            .env_remove("PINHOLD_CONFIG");
        command
    }

    /// Starts a gateway with these arguments, such as `stdio crm`, and connects to it.
    pub async fn agent(&self, arguments: &[&str]) -> anyhow::Result<Agent> {
        let options = Options {
            era: Era::Handshake,
            limits: stand_in::LIMITS,
            capabilities: Payload::json("{}"),
            listener: Arc::new(Deaf),
            listen: false,
            exclusive: false,
        };
        let target = Target::Command(Box::new(self.command(arguments).into()));
        let opened = Connection::open(target, options, PATIENCE).await;
        opened.map(Agent).map_err(|fault| {
            anyhow::anyhow!("the gateway did not start: {fault} {}", fault.last_words())
        })
    }
}

impl Agent {
    /// The whole reply, with its `result` or `error`.
    pub async fn request(&self, method: &str, params: &Value) -> anyhow::Result<Value> {
        let members = params.as_object().into_iter().flatten();
        let request = Outgoing::own(
            method,
            members.map(|(key, value)| (&**key, Payload::json(value.to_string()))),
        );
        let reply: Message =
            tokio::time::timeout(PATIENCE, self.0.request(self.0.mint(), request)).await??;
        Ok(reply.doc().root().to_serde())
    }

    pub async fn tools(&self) -> anyhow::Result<Vec<Value>> {
        let mut reply = self.request("tools/list", &Value::Null).await?;
        Ok(serde_json::from_value(reply["result"]["tools"].take())?)
    }

    pub async fn call(&self, name: &str, arguments: &Value) -> anyhow::Result<Value> {
        self.request(
            "tools/call",
            &serde_json::json!({"name": name, "arguments": arguments}),
        )
        .await
    }

    pub async fn leave(self) {
        self.0.close().await;
    }
}

impl Listener for Deaf {
    fn hear(self: Arc<Self>, _: Event) -> BoxFuture<'static, ()> {
        std::future::ready(()).boxed()
    }
}
