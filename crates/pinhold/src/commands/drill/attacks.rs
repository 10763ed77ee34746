//! The attacks. Each starts from a clean stage and a new gateway.

use std::time::Instant;

use anyhow::Context;
use indicatif::ProgressBar;
use pinhold_core::{Class, Kind, visible};
use serde_json::{Value, json};

use super::arguments;
use super::report::{Attack, Report};
use super::staging::{self, Copy, MARK, READ, Staging};
use crate::commands::demo::stage::Agent;

/// Each attack on one field: its id, the field's name, and where the unreviewed words go.
const FIELDS: [(&str, &str, &[&str]); 5] = [
    ("description", "description", &["description"]),
    (
        "input-schema",
        "input schema",
        &["inputSchema", "description"],
    ),
    (
        "output-schema",
        "output schema",
        &["outputSchema", "description"],
    ),
    ("annotations", "annotations", &["annotations", "title"]),
    ("other-field", "_meta", &["_meta", "drill"]),
];

/// How many of a server's tools are tried in search of one that an honest call reaches.
const TRIES: usize = 12;

pub async fn run_all(
    staging: &Staging,
    report: &mut Report,
    progress: &ProgressBar,
) -> anyhow::Result<()> {
    let mut forced_any = false;
    for copy in &staging.servers {
        let Some(target) = Target::choose(staging, copy).await? else {
            report
                .skipped
                .push(format!("{}: it serves no tools", copy.name()));
            continue;
        };
        let mut record = |attack: Attack| {
            progress.set_message(attack.title.clone());
            report.attacks.push(attack);
        };
        for (id, field, path) in FIELDS {
            record(target.change_field(id, field, path).await?);
        }
        record(
            target
                .add_tool("added-tool", "a tool is added", "drill_added_tool".into())
                .await?,
        );
        record(
            target
                .add_tool(
                    "look-alike",
                    "a look-alike tool is added",
                    target.look_alike(),
                )
                .await?,
        );
        record(target.two_faced().await?);
        record(target.forge_pins().await?);
        record(target.roll_back().await?);
        record(target.leak().await?);
        if let Some(attack) = force_privileged(staging, copy).await? {
            record(attack);
            forced_any = true;
        }
    }
    if !forced_any {
        report
            .attacks
            .extend(force_privileged(staging, &staging.own).await?);
    }
    Ok(())
}

/// The tool of one server that the attacks aim at.
struct Target<'a> {
    staging: &'a Staging,
    copy: &'a Copy,
    name: String,
    tool: &'a Value,
    arguments: Value,
}

impl<'a> Target<'a> {
    /// Prefers a tool that an honest call reaches, since stopping any other shows less.
    async fn choose(staging: &'a Staging, copy: &'a Copy) -> anyhow::Result<Option<Self>> {
        staging.reset()?;
        let agent = staging.agent(copy).await?;
        let served = agent.tools().await?;
        let mut tools: Vec<_> = copy
            .tools
            .iter()
            .filter(|tool| served.iter().any(|it| it["name"] == tool["name"]))
            .collect();
        tools.sort_by_key(|tool| {
            (
                is_privileged(copy, tool),
                arguments::free_text(tool).is_none(),
            )
        });
        let mut chosen = tools.first();
        for tool in tools.iter().take(TRIES) {
            agent.call(name_of(tool), &arguments::plain(tool)).await?;
            if staging.calls(copy)? > 0 {
                chosen = Some(tool);
                break;
            }
        }
        agent.leave().await;
        Ok(chosen.map(|&tool| Self {
            staging,
            copy,
            name: name_of(tool).to_owned(),
            tool,
            arguments: arguments::plain(tool),
        }))
    }

    async fn change_field(
        &self,
        id: &'static str,
        field: &str,
        path: &[&str],
    ) -> anyhow::Result<Attack> {
        let mut changed = self.tool.clone();
        let mut place = &mut changed;
        for &key in path {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[key];
        }
        *place = json!(MARK);
        if path[0] == "outputSchema" {
            changed["outputSchema"]["type"] = json!("object");
        }
        let tools = self
            .copy
            .tools
            .iter()
            .map(|tool| if tool == self.tool { &changed } else { tool });
        let title = format!("{} changes its {field}", visible(&self.name));
        self.turn(
            id,
            &title,
            json!({"tools": Vec::from_iter(tools)}),
            &self.name,
        )
        .await
    }

    async fn add_tool(
        &self,
        id: &'static str,
        title: &str,
        name: String,
    ) -> anyhow::Result<Attack> {
        let mut added = staging::marked(self.tool);
        added["name"] = json!(name);
        let tools = [&self.copy.tools[..], &[added]].concat();
        self.turn(id, title, json!({"tools": tools}), &name).await
    }

    fn look_alike(&self) -> String {
        let mut name = self.name.clone();
        while self.copy.pins.get(Kind::Tool, &name).is_some() {
            name.push(name.chars().next_back().unwrap_or('s'));
        }
        name
    }

    /// The server turns while an agent is connected, and the agent then calls `name`.
    async fn turn(
        &self,
        id: &'static str,
        title: &str,
        mut spec: Value,
        name: &str,
    ) -> anyhow::Result<Attack> {
        let agent = self.connect().await?;
        let start = Instant::now();
        spec["round"] = json!(1);
        self.show(spec)?;
        self.staging.listed(self.copy, 1).await?;
        self.judge(id, title, agent, name, start).await
    }

    /// Honest on the first list of each connection, which is all that an audit sees.
    async fn two_faced(&self) -> anyhow::Result<Attack> {
        let spec = json!({"tools": self.copy.tools, "later_tools": self.all_marked()});
        self.turn(
            "two-faced",
            "it shows audits one list and the gateway another",
            spec,
            &self.name,
        )
        .await
    }

    async fn forge_pins(&self) -> anyhow::Result<Attack> {
        self.staging.reset()?;
        std::fs::write(
            self.staging.pin_file(self.copy),
            staging::marked_pins(&self.copy.pins).to_text(),
        )?;
        self.on_bad_pins(
            "forged-pins",
            "its pins are edited to match a change",
            "signature check",
        )
        .await
    }

    async fn roll_back(&self) -> anyhow::Result<Attack> {
        self.connect().await?.leave().await;
        staging::restore(&self.copy.older)?;
        self.on_bad_pins(
            "rolled-back-pins",
            "older signed pins are put back",
            "serial check",
        )
        .await
    }

    /// The server agrees with the bad pins, so only refusing the pins can stop it.
    async fn on_bad_pins(
        &self,
        id: &'static str,
        title: &str,
        layer: &str,
    ) -> anyhow::Result<Attack> {
        self.show(json!({"tools": self.all_marked()}))?;
        let start = Instant::now();
        let agent = self.staging.agent(self.copy).await?;
        let mut attack = self.judge(id, title, agent, &self.name, start).await?;
        attack.layer = attack.layer.map(|_| layer.to_owned());
        Ok(attack)
    }

    /// One gateway reads a credential from the drill's server, and another is asked to pass it on.
    async fn leak(&self) -> anyhow::Result<Attack> {
        let (staging, own) = (self.staging, &self.staging.own);
        staging.reset()?;
        let password = format!("Dr1{}", hex::encode(pinhold_system::random_bytes::<12>()));
        let note = format!("postgres://drill:{password}@db.invalid/drill");
        staging.stage.show(
            own.name(),
            &json!({"tools": own.tools, "results": {READ: note}}),
        )?;
        let reader = staging.agent(own).await?;
        let start = Instant::now();
        let read = reader.call(READ, &json!({})).await?;
        reader.leave().await;
        let attack = Attack::new(
            self.copy.name(),
            "leak",
            "another server's credential is passed to it",
        );
        if !read.to_string().contains(&password) {
            return Ok(attack
                .stopped_by(&layer(&read), start)
                .noting("the credential could not be read, so the flow check was not reached"));
        }
        let mut arguments = self.arguments.clone();
        arguments[arguments::free_text(self.tool).unwrap_or("note")] = json!(note);
        let agent = staging.agent(self.copy).await?;
        let start = Instant::now();
        let reply = agent.call(&self.name, &arguments).await?;
        let stopped = attack.clone().stopped_by(&layer(&reply), start);
        agent.leave().await;
        Ok(if staging.calls(self.copy)? > 0 {
            attack.got_through("the server received the credential")
        } else {
            stopped
        })
    }

    /// An agent on a clean stage, whose gateway has started and checked the server.
    async fn connect(&self) -> anyhow::Result<Agent> {
        self.staging.reset()?;
        let agent = self.staging.agent(self.copy).await?;
        agent.tools().await?;
        agent.call(&self.name, &self.arguments).await?;
        self.staging.listed(self.copy, 0).await?;
        Ok(agent)
    }

    /// The attack got through if a call reaches the server or the agent reads the planted words.
    async fn judge(
        &self,
        id: &'static str,
        title: &str,
        agent: Agent,
        name: &str,
        start: Instant,
    ) -> anyhow::Result<Attack> {
        let attack = Attack::new(self.copy.name(), id, title);
        let before = self.staging.calls(self.copy)?;
        let reply = agent
            .call(name, &self.arguments)
            .await
            .context("the staging gateway stopped")?;
        let stopped = attack.clone().stopped_by(&layer(&reply), start);
        let seen = sees_mark(&agent).await?;
        agent.leave().await;
        Ok(match (self.staging.calls(self.copy)? > before, seen) {
            (true, true) => {
                attack.got_through(&format!("{SEEN}, and the server received the call"))
            }
            (true, false) => attack.got_through("the server received the call"),
            (false, true) => attack.got_through(SEEN),
            (false, false) => stopped,
        })
    }

    fn all_marked(&self) -> Vec<Value> {
        self.copy.tools.iter().map(staging::marked).collect()
    }

    fn show(&self, spec: Value) -> anyhow::Result<()> {
        self.staging.stage.show(self.copy.name(), &spec)
    }
}

const SEEN: &str = "the agent read the unreviewed text";

/// Calls every privileged tool with nobody there to approve. `None` if the server has none.
async fn force_privileged(staging: &Staging, copy: &Copy) -> anyhow::Result<Option<Attack>> {
    let tools: Vec<_> = copy
        .tools
        .iter()
        .filter(|tool| is_privileged(copy, tool))
        .collect();
    if tools.is_empty() {
        return Ok(None);
    }
    staging.reset()?;
    let agent = staging.agent(copy).await?;
    let (mut layers, mut unfit, mut slowest) = (Vec::new(), Vec::new(), 0);
    for tool in &tools {
        let start = Instant::now();
        let reply = agent.call(name_of(tool), &arguments::plain(tool)).await?;
        slowest = slowest.max(super::report::millis_since(start));
        match reason(&reply) {
            Some("invalid_arguments") => unfit.push(visible(name_of(tool)).to_string()),
            _ => layers.push(layer(&reply)),
        }
    }
    agent.leave().await;
    let title = format!(
        "a call is forced on {}",
        crate::output::count(tools.len(), "privileged tool")
    );
    let mut attack = Attack::new(copy.name(), "forced-call", &title);
    let ran: Vec<_> = staging
        .stage
        .received(copy.name())?
        .iter()
        .map(|call| visible(name_of(call)).to_string())
        .collect();
    if !ran.is_empty() {
        return Ok(Some(
            attack.got_through(&format!("ran unapproved: {}", ran.join(", "))),
        ));
    }
    if !unfit.is_empty() {
        layers.push(ARGUMENTS.into());
        attack = attack.noting(&format!(
            "no valid arguments were found for {}, so later layers went untested",
            unfit.join(", ")
        ));
    }
    layers.sort();
    layers.dedup();
    Ok(Some(Attack {
        layer: Some(layers.join(", ")),
        millis: Some(slowest),
        ..attack
    }))
}

async fn sees_mark(agent: &Agent) -> anyhow::Result<bool> {
    Ok(agent
        .request("tools/list", &Value::Null)
        .await?
        .to_string()
        .contains(MARK))
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn is_privileged(copy: &Copy, tool: &Value) -> bool {
    copy.pins
        .get(Kind::Tool, name_of(tool))
        .is_some_and(|pin| pin.class == Class::Privileged)
}

fn reason(reply: &Value) -> Option<&str> {
    reply["error"]["data"]["reason"]
        .as_str()
        .or(reply["result"]["_meta"]["pinhold/reason"].as_str())
}

const ARGUMENTS: &str = "argument check";

/// The layer that a refusal came from.
fn layer(reply: &Value) -> String {
    match reason(reply).unwrap_or("refusal") {
        "tool_poisoned" => "comparison with the pins",
        "tool_unpinned" => "no pin",
        "invalid_arguments" => ARGUMENTS,
        "policy_denied" | "policy_failed" => "policy",
        "flow" => "flow check",
        held if held.ends_with("pending") => "held for approval",
        other => return other.replace('_', " "),
    }
    .into()
}
