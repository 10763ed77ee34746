//! The state of each server and of its tools, in one word each.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pinhold_config::Config;
use pinhold_core::{Class, Kind, Mode, Severity};
use pinhold_scan::Context;
use pinhold_store::{Block, ServerCheck, Snapshot, Target};
use pinhold_trust::VerifiedPins;
use serde::Serialize;

use super::{Alert, ByServer, signed_after};

#[derive(Serialize)]
pub struct Server {
    pub name: String,
    pub state: &'static str,
    pub mode: Mode,
    pub confined: bool,
    /// Why it has no usable pins, or could not be checked.
    pub problem: Option<String>,
    pub block: Option<Block>,
    pub signers: Vec<String>,
    pub last_check: Option<Timestamp>,
    pub version: Option<String>,
    pub protocol: Option<String>,
    pub tool_count: usize,
    /// How many of those are pinned, with nothing against them.
    pub pinned_count: usize,
    /// By name.
    #[serde(skip)]
    pub tools: Vec<Tool>,
    #[serde(skip)]
    pub pins: Option<VerifiedPins>,
    #[serde(skip)]
    context: OnceLock<Context>,
}

#[derive(Serialize)]
pub struct Tool {
    pub name: String,
    pub state: &'static str,
    pub class: Option<Class>,
}

impl Server {
    pub fn link(&self) -> String {
        let name = utf8_percent_encode(&self.name, NON_ALPHANUMERIC);
        format!("/servers/{name}")
    }

    /// What the scanner is to know of it.
    pub fn context(&self) -> &Context {
        self.context.get_or_init(|| {
            let prompts = self.pins.iter().flat_map(|pins| pins.of_kind(Kind::Prompt));
            let tools = self.tools.iter().map(|tool| &*tool.name);
            Context::new(&self.name, tools.chain(prompts.map(|it| &*it.name)))
        })
    }

    pub fn pinned_percent(&self) -> usize {
        self.pinned_count * 100 / self.tool_count.max(1)
    }
}

impl Tool {
    /// Every state, the most pressing first.
    pub const STATES: [&str; 9] = [
        "quarantined",
        "drifted",
        "shadowing",
        "blocked",
        "unpinned",
        "malformed",
        "removed",
        "pinned",
        "excluded",
    ];
}

pub(super) fn gather(
    config: &Config,
    all_pins: &ByServer,
    checks: &[ServerCheck],
    alerts: &[Alert],
    rules: &Snapshot,
) -> Vec<Server> {
    let mut servers = Vec::new();
    for ((name, settings), pins) in config.servers.iter().zip(all_pins.values()) {
        let pins = pins.as_ref();
        let check = checks.iter().find(|check| check.server == *name);
        let is_outdated = |check: &&ServerCheck| {
            check.error.is_some() && pins.is_ok_and(|pins| signed_after(pins, check.at))
        };
        let alerts: Vec<_> = alerts.iter().filter(|it| it.server == *name).collect();
        let is_block =
            |block: &&Block| matches!(&block.target, Target::Server { server } if server == name);
        let block = rules.blocks().iter().find(is_block).cloned();
        let (state, problem) = match pins.map(|pins| pins.check_endpoint(settings)) {
            Err(why) if why.is_missing => ("unpinned", Some(why.message.clone())),
            Err(why) => ("refused", Some(why.message.clone())),
            Ok(Err(moved)) => ("refused", Some(moved.to_string())),
            Ok(Ok(())) => by_checks(check.filter(|it| !is_outdated(it)), &alerts),
        };
        let mut tools = tools_of(pins.ok(), check, &alerts);
        mark_withheld(&mut tools, name, settings, rules);
        let offered = || tools.iter().filter(|tool| tool.state != "excluded");
        servers.push(Server {
            context: OnceLock::new(),
            name: name.clone(),
            state: if block.is_some() { "blocked" } else { state },
            mode: config.mode_of(settings),
            confined: settings.is_confined(),
            problem,
            block,
            signers: pins.map(VerifiedPins::approvers).unwrap_or_default(),
            last_check: check.and_then(|check| check.last_success),
            version: check.and_then(|check| check.version.clone()),
            protocol: check.and_then(|check| check.protocol.clone()),
            tool_count: offered().count(),
            pinned_count: offered().filter(|tool| tool.state == "pinned").count(),
            tools,
            pins: pins.ok().cloned(),
        });
    }
    servers
}

fn by_checks(check: Option<&ServerCheck>, alerts: &[&Alert]) -> (&'static str, Option<String>) {
    let error = check.and_then(|check| check.error.clone());
    let is_critical = |alert: &&Alert| alert.severity == Severity::Critical;
    let state = match alerts.iter().copied().find(is_critical) {
        Some(alert) if alert.kind.is_none() => "refused",
        Some(_) => "drifted",
        None if error.is_some() => "unreachable",
        None if check.is_none() => "unchecked",
        None => "verified",
    };
    (state, error)
}

fn tools_of(
    pins: Option<&VerifiedPins>,
    check: Option<&ServerCheck>,
    alerts: &[&Alert],
) -> Vec<Tool> {
    let pinned = pins.iter().flat_map(|pins| pins.of_kind(Kind::Tool));
    let mut tools: BTreeMap<&str, _> = pinned
        .map(|pin| (&*pin.name, ("pinned", Some(pin.class))))
        .collect();
    for alert in alerts.iter().filter(|it| it.kind == Some(Kind::Tool)) {
        if let (Some(name), Some(state)) = (&alert.name, alert.state()) {
            tools.entry(name).or_insert((state, None)).0 = state;
        }
    }
    // A tool with no pin has the class that the gateway proposed.
    for item in check.iter().flat_map(|check| &check.items) {
        if let (Kind::Tool, Some((_, class @ None))) = (item.kind, tools.get_mut(&*item.name)) {
            *class = item.class;
        }
    }
    let tool = |(name, (state, class)): (&str, _)| Tool {
        name: name.to_owned(),
        state,
        class,
    };
    tools.into_iter().map(tool).collect()
}

/// Marks the tools that the operator keeps back, whatever their pins say.
fn mark_withheld(
    tools: &mut [Tool],
    name: &str,
    settings: &pinhold_config::Server,
    rules: &Snapshot,
) {
    let mut whole_server = false;
    let mut blocked = HashSet::new();
    for block in rules.blocks() {
        match &block.target {
            Target::Server { server } => whole_server |= server == name,
            Target::Tool { server, tool } if server == name => drop(blocked.insert(tool)),
            _ => {}
        }
    }
    for tool in tools {
        if !settings.offers(&tool.name) {
            tool.state = "excluded";
        } else if whole_server || blocked.contains(&tool.name) {
            tool.state = "blocked";
        }
    }
}
