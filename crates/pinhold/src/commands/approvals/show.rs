//! Requests as an approver reads them. Only one request at a time shows its exact arguments.

use jiff::Timestamp;
use pinhold_core::{escape_hidden, visible};
use pinhold_json::Value;
use pinhold_store::{Cause, Request, State};

use super::Desk;
use crate::cli::Format;
use crate::output::{self, BOLD, COMMAND, DIM};

/// How much of the arguments fits in a list.
const GLIMPSE: usize = 48;

impl Desk {
    pub(super) async fn list(&self, all: bool) -> anyhow::Result<()> {
        let requests = match all {
            true => self.store.recent_requests(usize::MAX).await?,
            false => self.store.pending().await?,
        };
        let mut listed = Vec::new();
        for request in requests {
            let masked = self.store.approval(&request.id).await?.masked_arguments;
            listed.push((request, masked));
        }
        if self.format == Format::Json {
            let all = (listed.iter()).map(|(request, masked)| to_json(request, masked.as_deref()));
            let all = Value::Array(all.collect::<anyhow::Result<_>>()?);
            output::json_text(&Value::object([("requests", all)]).pretty());
            return Ok(());
        }
        if listed.is_empty() {
            anstream::println!("No call is waiting for approval.");
            return Ok(());
        }
        let rows = listed.iter().map(|(request, masked)| {
            let state = match request.state {
                State::Pending => format!("{} left", until(request.expires)),
                state => state.to_string(),
            };
            let mut causes: Vec<_> = request
                .reasons
                .iter()
                .map(|why| why.cause.as_str())
                .collect();
            causes.dedup();
            let arguments = escape_hidden(masked.as_deref().unwrap_or_default());
            let end = arguments.floor_char_boundary(GLIMPSE);
            let more = if end < arguments.len() { "…" } else { "" };
            [
                request.id.clone(),
                state,
                visible(&request.agent).to_string(),
                target(request),
                causes.join(", "),
                format!("{}{more}", &arguments[..end]),
            ]
        });
        let heading = ["ID", "STATE", "AGENT", "TOOL", "HELD FOR", "ARGUMENTS"];
        output::table(heading, &rows.collect::<Vec<_>>());
        let id = match &listed[..] {
            [(only, _)] => only.id.as_str(),
            _ => "ID",
        };
        let show = self.command("show", id);
        anstream::println!("\nTo see a request whole: {COMMAND}{show}{COMMAND:#}");
        Ok(())
    }

    pub(super) async fn show(&self, id: &str) -> anyhow::Result<()> {
        let approval = self.store.approval(id).await?;
        let (request, arguments) = (&approval.request, approval.arguments.as_deref());
        if self.format == Format::Json {
            output::json_text(&to_json(request, arguments)?.pretty());
            return Ok(());
        }
        describe(request, arguments);
        self.print_choices(request);
        Ok(())
    }

    pub(super) fn print_choices(&self, request: &Request) {
        if request.state != State::Pending {
            return;
        }
        let approve = self.command("approve", &request.id);
        let mut choices = vec![("Run it once:", approve.clone())];
        if !has(request, Cause::OwnFiles) {
            choices.push(("Allow for an hour:", format!("{approve} --for 1h")));
        }
        if has(request, Cause::Credential) {
            choices.push((
                "Allow the credential:",
                format!("{approve} --allow-credential"),
            ));
        }
        choices.push(("Refuse it:", self.command("reject", &request.id)));
        anstream::println!();
        for (what, command) in choices {
            anstream::println!("{what:<22}{COMMAND}{command}{COMMAND:#}");
        }
    }
}

/// The arguments come first, so that long ones cannot push the facts off the screen.
pub(super) fn describe(request: &Request, arguments: Option<&str>) {
    let field = |name: &str, value: &str| anstream::println!("{DIM}{name:<10}{DIM:#}{value}");
    anstream::println!("{BOLD}Request {}{BOLD:#}", request.id);
    if let Some(arguments) = arguments {
        let shown = pinhold_notify::show_arguments(arguments);
        field("Arguments", &shown.replace('\n', &format!("\n{:10}", "")));
    }
    field(
        "Tool",
        &format!("{BOLD}{}{BOLD:#} ({})", target(request), request.class),
    );
    field("Agent", &visible(&request.agent).to_string());
    for reason in &request.reasons {
        field("Held as", &visible(&reason.text).to_string());
    }
    let mut state = request.state.to_string();
    if let Some(by) = &request.decided_by {
        state += &format!(", decided by {}", visible(by));
    }
    if matches!(request.state, State::Pending | State::Approved) {
        state += &format!(", {} left", until(request.expires));
    }
    if let Some(note) = &request.note {
        state += &format!(": {}", visible(note));
    }
    field("State", &state);
}

/// Not through `serde_json`, which would round the arguments' long numbers.
pub(super) fn to_json(request: &Request, arguments: Option<&str>) -> anyhow::Result<Value> {
    let mut value = Value::from(serde_json::to_value(request)?);
    if let (Some(members), Some(text)) = (value.as_object_mut(), arguments) {
        let arguments = Value::parse(text.as_bytes()).unwrap_or_else(|_| text.into());
        members.insert("arguments".into(), arguments);
    }
    Ok(value)
}

pub(super) fn has(request: &Request, cause: Cause) -> bool {
    request.reasons.iter().any(|reason| reason.cause == cause)
}

pub(super) fn target(request: &Request) -> String {
    format!("{}:{}", visible(&request.server), visible(&request.tool))
}

pub(super) fn until(end: Timestamp) -> String {
    span((end.as_millisecond() - Timestamp::now().as_millisecond() + 500) / 1000)
}

/// A number of seconds in its two largest units.
pub(super) fn span(seconds: i64) -> String {
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
    ];
    let parts = parts.iter().skip_while(|(count, _)| *count <= 0).take(2);
    let parts: Vec<_> = (parts.filter(|(count, _)| *count > 0))
        .map(|(count, unit)| format!("{count}{unit}"))
        .collect();
    match parts.is_empty() {
        true => "0s".into(),
        false => parts.join(" "),
    }
}
