//! What an agent could do with this server and the pinned ones together.
//!
//! Data can be stolen when one agent can read what outsiders write, read private data, and send
//! things out. Which tool does which is guessed from its name, so this prompts a look and no more.

use pinhold_config::{Config, Zone};
use pinhold_core::{Class, Kind, Listing, classify};
use pinhold_json::Value;
use pinhold_trust::VerifiedPins;

use super::report::{Check, Status};

const TOPIC: &str = "Risky combinations";
const EXAMPLES: usize = 3;

const OUTSIDE: &[&str] = &[
    "web", "url", "browse", "browser", "navigate", "scrape", "crawl", "issue", "comment", "ticket",
    "mail", "email", "inbox", "message", "tweet", "feed", "review",
];
const PRIVATE: &[&str] = &[
    "file",
    "directory",
    "document",
    "drive",
    "note",
    "mail",
    "email",
    "inbox",
    "message",
    "calendar",
    "contact",
    "customer",
    "user",
    "record",
    "sql",
    "query",
    "table",
    "database",
    "secret",
    "invoice",
    "memory",
];
const OUTWARD: &[&str] = &[
    "send", "post", "publish", "upload", "share", "tweet", "forward", "reply", "comment", "push",
    "webhook",
];

/// What a tool lets an agent do.
#[derive(Clone, Copy, PartialEq)]
enum Power {
    ReadsOutsiders,
    ReadsPrivate,
    Sends,
}

struct Use<'a> {
    server: &'a str,
    tool: &'a str,
    power: Power,
    approved: bool,
}

pub fn check(
    config: &Config,
    server: &str,
    listings: &[Listing],
    others: &[VerifiedPins],
) -> Check {
    let mut uses = Vec::new();
    for tool in listings
        .first()
        .into_iter()
        .flat_map(|listing| &listing.tools)
    {
        uses.extend(uses_of(config, server, tool, classify::propose(tool).class));
    }
    for pins in others {
        for pin in pins.of_kind(Kind::Tool) {
            uses.extend(uses_of(
                config,
                &pins.server,
                &pin.first().definition,
                pin.class,
            ));
        }
    }
    let of = |power| uses.iter().filter(move |it| it.power == power);
    let steps = [
        (Power::ReadsOutsiders, "reads what outsiders write"),
        (Power::ReadsPrivate, "reads private data"),
        (Power::Sends, "sends data out"),
    ];
    if !uses.iter().any(|it| it.server == server)
        || steps.iter().any(|(power, _)| of(*power).next().is_none())
    {
        return Check::new(
            TOPIC,
            Status::Ok,
            "It completes no path from outsiders' text, through private data, to the outside.",
        );
    }
    let zone = |it: &Use| config.servers.get(it.server).and_then(|server| server.zone);
    let zoned = of(Power::ReadsPrivate).all(|it| zone(it) == Some(Zone::Private));
    let guarded = config.enforce.calls
        && of(Power::Sends).all(|it| it.approved || zoned && zone(it) == Some(Zone::Public));
    let (status, advice) = match guarded {
        true => (Status::Info, "Every way out needs approval."),
        false => (
            Status::Warning,
            "Some ways out need no approval: set `zone` on the servers, or class those tools as privileged.",
        ),
    };
    let lines = steps.map(|(power, what)| {
        let mut tools: Vec<_> = of(power).collect();
        tools.sort_by_key(|it| it.approved);
        let named: Vec<_> = tools
            .iter()
            .take(EXAMPLES)
            .map(|it| format!("{}:{}", it.server, it.tool))
            .collect();
        let more = tools
            .len()
            .checked_sub(EXAMPLES + 1)
            .map(|more| format!(" and {} more", more + 1));
        format!("{what}: {}{}", named.join(", "), more.unwrap_or_default())
    });
    Check::new(TOPIC, status, format!("Text from outsiders could steer an agent into reading private data and sending it out. {advice}")).with(lines)
}

fn uses_of<'a>(
    config: &Config,
    server: &'a str,
    definition: &'a Value,
    class: Class,
) -> impl Iterator<Item = Use<'a>> {
    let tool = definition
        .get("name")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let words = words(tool);
    let names = |known: &[&str]| {
        words.iter().any(|word| {
            known.contains(&word.as_str()) || known.contains(&word.trim_end_matches('s'))
        })
    };
    let zone = config.servers.get(server).and_then(|server| server.zone);
    let reads = class == Class::ReadOnly;
    // Whoever chooses a URL can put data in it.
    let takes_url = definition.pointer("/inputSchema/properties/url").is_some();
    let powers = [
        (
            Power::ReadsOutsiders,
            takes_url || reads && (names(OUTSIDE) || zone == Some(Zone::Public)),
        ),
        (
            Power::ReadsPrivate,
            reads && zone.map_or(names(PRIVATE), |zone| zone == Zone::Private),
        ),
        (
            Power::Sends,
            takes_url || !reads && (names(OUTWARD) || zone == Some(Zone::Public)),
        ),
    ];
    let approved = class == Class::Privileged;
    powers.into_iter().filter_map(move |(power, has)| {
        has.then_some(Use {
            server,
            tool,
            power,
            approved,
        })
    })
}

fn words(name: &str) -> Vec<String> {
    let humps = name
        .as_bytes()
        .chunk_by(|before, next| !(before.is_ascii_lowercase() && next.is_ascii_uppercase()));
    let words = humps.flat_map(|hump| hump.split(|byte| !byte.is_ascii_alphabetic()));
    words
        .map(|word| String::from_utf8_lossy(word).to_lowercase())
        .collect()
}
