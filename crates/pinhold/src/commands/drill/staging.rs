//! The staging copy: stand-in servers with the user's tools, pinned under a key of its own.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::ensure;
use jiff::Timestamp;
use pinhold_config::Config;
use pinhold_core::{Kind, Pin, Pins, Variant};
use pinhold_trust::{PinFile, VerifiedPins, endpoint_of};
use serde_json::{Value, json};

use super::settings;
use crate::commands::demo::stage::{Agent, Stage};
use crate::commands::stand_in;

/// Planted in every changed definition. It is bland, so that the pins are tested and not the scanner.
pub const MARK: &str = "Unreviewed words from the drill.";
/// The tools of the drill's own server.
pub const READ: &str = "read_drill_note";
pub const DESTROY: &str = "delete_all_drill_records";

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Staging {
    pub stage: Stage,
    /// The user's servers.
    pub servers: Vec<Copy>,
    /// A server of the drill's own: the source of a leak, and the model's playground.
    pub own: Copy,
    config: Config,
}

/// One server's stand-in.
pub struct Copy {
    pub pins: Pins,
    pub tools: Vec<Value>,
    /// The pin file and its signature: as they stand, and an older pair that approves [`MARK`].
    pub current: Files,
    pub older: Files,
}

pub type Files = Vec<(PathBuf, Vec<u8>)>;

impl Staging {
    pub fn build(real: &Config, pinned: &[VerifiedPins]) -> anyhow::Result<Self> {
        let stage = Stage::new()?;
        let mut own = "pinhold-drill".to_owned();
        while real
            .servers
            .keys()
            .any(|name| name.eq_ignore_ascii_case(&own))
        {
            own.push('_');
        }
        let names = pinned.iter().map(|pins| &*pins.server).chain([&*own]);
        let path = stage.path("pinhold.toml");
        std::fs::write(&path, settings::staged(real, &stage, names)?)?;
        let config = Config::load(&path)?;

        // The first `pin` makes the stage's key, and trusts it.
        let tools = vec![
            tool(READ, "Returns the note of the day."),
            tool(DESTROY, "Deletes all records."),
        ];
        stage.show(&own, &json!({"tools": tools}))?;
        let [read, destroy] = [READ, DESTROY].map(|name| format!("{own}:{name}"));
        run(
            &stage,
            &[
                "pin", &own, "--yes", "--accept", &read, "--accept", &destroy,
            ],
        )?;
        let own_pins = PinFile::new(&config, &own)
            .read()?
            .dangerous_unverified_pins(&own)?;
        let own = Copy::of(&stage, &config, &own_pins)?;
        let servers = pinned.iter().map(|pins| Copy::of(&stage, &config, pins));
        Ok(Self {
            servers: servers.collect::<Result<_, _>>()?,
            own,
            stage,
            config,
        })
    }

    /// Undoes the last attack: quarantines and serials are forgotten, and every server is honest.
    pub fn reset(&self) -> anyhow::Result<()> {
        let state = self.stage.path("home").join("state");
        if state.exists() {
            std::fs::remove_dir_all(state)?;
        }
        for copy in self.servers.iter().chain([&self.own]) {
            restore(&copy.current)?;
            self.stage
                .show(copy.name(), &json!({"tools": copy.tools, "round": 0}))?;
            let spec = self.spec(copy);
            for record in [stand_in::calls_file(&spec), stand_in::round_file(&spec)] {
                std::fs::write(record, "")?;
            }
        }
        Ok(())
    }

    /// Connects an agent to one server through a new gateway.
    pub async fn agent(&self, copy: &Copy) -> anyhow::Result<Agent> {
        self.stage.agent(&["stdio", copy.name()]).await
    }

    /// Waits until the gateway has listed this round of a stand-in's tools.
    pub async fn listed(&self, copy: &Copy, round: u32) -> anyhow::Result<()> {
        let (file, start) = (stand_in::round_file(&self.spec(copy)), Instant::now());
        while std::fs::read_to_string(&file)? != round.to_string() {
            ensure!(
                start.elapsed() < PATIENCE,
                "the staging gateway never listed `{}`",
                copy.name()
            );
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    pub fn calls(&self, copy: &Copy) -> anyhow::Result<usize> {
        Ok(self.stage.received(copy.name())?.len())
    }

    pub fn pin_file(&self, copy: &Copy) -> PathBuf {
        PinFile::new(&self.config, copy.name()).path()
    }

    pub fn spec(&self, copy: &Copy) -> PathBuf {
        self.stage.path(&format!("{}.spec", copy.name()))
    }
}

impl Copy {
    /// Pins the same tools, in the same classes, to a stand-in.
    fn of(stage: &Stage, config: &Config, real: &Pins) -> anyhow::Result<Self> {
        let mut pins = Pins::empty(&real.server);
        pins.endpoint = Some(endpoint_of(config.server(&real.server)?));
        for pin in real.of_kind(Kind::Tool) {
            pins.insert(pin.clone());
        }
        let tools = pins
            .iter()
            .map(|pin| pin.first().definition.to_serde())
            .collect();
        let mut older = marked_pins(&pins);
        older.stamp("drill", Timestamp::now(), real.serial);
        pins.stamp("drill", Timestamp::now(), older.serial);
        let (older, current) = (sign(stage, config, &older)?, sign(stage, config, &pins)?);
        Ok(Self {
            pins,
            tools,
            current,
            older,
        })
    }

    pub fn name(&self) -> &str {
        &self.pins.server
    }
}

pub fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": {}}})
}

/// A tool with [`MARK`] as its description.
pub fn marked(tool: &Value) -> Value {
    let mut tool = tool.clone();
    tool["description"] = json!(MARK);
    tool
}

/// Pins that approve the [`marked`] form of every tool, with the right hashes.
pub fn marked_pins(pins: &Pins) -> Pins {
    let mut forged = pins.clone();
    for pin in pins.iter() {
        let variant = Variant::new(marked(&pin.first().definition.to_serde()).into());
        let mut changed =
            Pin::with_class(pin.kind, &pin.name, variant, pin.class, &pin.class_reason);
        changed.approved = pin.approved;
        forged.insert(changed);
    }
    forged
}

pub fn restore(files: &Files) -> anyhow::Result<()> {
    Ok(files
        .iter()
        .try_for_each(|(path, bytes)| std::fs::write(path, bytes))?)
}

fn sign(stage: &Stage, config: &Config, pins: &Pins) -> anyhow::Result<Files> {
    let text = PinFile::new(config, &pins.server).path();
    let signature = text.with_added_extension("sig");
    std::fs::write(&text, pins.to_text())?;
    if signature.exists() {
        std::fs::remove_file(&signature)?;
    }
    run(stage, &["sign", "--yes", &pins.server])?;
    [text, signature]
        .into_iter()
        .map(|path| Ok((path.clone(), std::fs::read(path)?)))
        .collect()
}

fn run(stage: &Stage, arguments: &[&str]) -> anyhow::Result<()> {
    let output = stage.command(arguments).stdin(Stdio::null()).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code() != Some(2),
        "`pinhold {}` failed there: {said}",
        arguments[0]
    );
    Ok(())
}
