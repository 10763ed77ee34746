//! Times the console's pages with 5,000 tools, 200 alerts and a million evidence records.
//!
//! ```text
//! PINHOLD_HOME=/tmp/crowd cargo run --release -p pinhold-console --example crowd
//! ```
//!
//! The first run fills that folder, which `pinhold dashboard --config /tmp/crowd` then shows too.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use pinhold_config::Config;
use pinhold_console::{Options, Role};
use pinhold_core::{Digest, Kind, Pin, Pins, Variant, hash};
use pinhold_json::Value;
use pinhold_store::{Entry, EntryKind, ItemState, Quarantine, ServerCheck, Store};
use pinhold_trust::{Edit, Signer, Trust, endpoint_of};
use serde_json::json;

const SERVERS: usize = 50;
const TOOLS_EACH: usize = 100;
/// On every tenth server.
const DRIFTED: usize = 40;
const RECORDS: usize = 1_000_000;
/// What a gateway that serves 500 calls a second writes at a time.
const BATCH: usize = 100;
const ROUNDS: usize = 21;
const PAGES: [&str; 14] = [
    "/",
    "/?range=30d",
    "/servers/server-07",
    "/tools",
    "/tools?q=list+ticket&page=2",
    "/tool?server=server-07&name=get_invoice",
    "/drift",
    "/approvals",
    "/evidence",
    "/evidence?kind=call",
    "/evidence?kind=refusal&server=server-07",
    "/evidence?q=invoice",
    "/evidence?q=nothing-has-this",
    "/drill",
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let home = std::env::var_os("PINHOLD_HOME").context("set PINHOLD_HOME to a new folder")?;
    let path = Path::new(&home).join("pinhold.toml");
    let is_new = !path.exists();
    if is_new {
        let table = |n| format!("[servers.server-{n:02}]\ncommand = \"never-started\"\n");
        let text: String = (0..SERVERS).map(table).collect();
        pinhold_system::write_atomic(&path, text.as_bytes())?;
    }
    let config = Arc::new(Config::load(&path)?);
    let store = Store::open(pinhold_store::Options::of(&config)?).await?;
    if is_new {
        pin(&config, &store).await?;
        record(&store).await?;
    }
    measure(config, &store).await?;
    Ok(store.close().await?)
}

fn tool_name(number: usize) -> String {
    let verbs = "get list search read create update tag export delete send";
    let nouns = "user ticket invoice order file branch message report device account";
    let word = |words: &'static str, at| words.split(' ').nth(at % 10).unwrap_or_default();
    format!("{}_{}", word(verbs, number), word(nouns, number / 10))
}

fn definition(name: &str, addition: &str) -> Value {
    let advice = "Results come in pages, the newest first. Pass the cursor to get the next. ";
    let description = format!("{}. {}{addition}", name.replace('_', " "), advice.repeat(5));
    let parameter = json!({"type": "string", "description": advice});
    let properties = json!({"id": parameter, "query": parameter, "cursor": parameter});
    let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
    json!({"name": name, "description": description, "inputSchema": schema}).into()
}

async fn pin(config: &Config, store: &Store) -> Result<()> {
    let (signer, mut trust) = (Signer::personal()?, Trust::load(config)?);
    trust.add("platform-team", &signer.public_key())?;
    for (number, (server, settings)) in config.servers.iter().enumerate() {
        let mut pins = Pins::empty(server);
        pins.endpoint = Some(endpoint_of(settings));
        for name in (0..TOOLS_EACH).map(tool_name) {
            pins.insert(Pin::new(
                Kind::Tool,
                &name,
                Variant::new(definition(&name, "")),
            ));
        }
        let item = |pin: &Pin| ItemState {
            kind: pin.kind,
            name: pin.name.clone(),
            state: "pinned".into(),
            class: Some(pin.class),
        };
        let check = ServerCheck {
            server: server.clone(),
            at: Timestamp::now(),
            error: None,
            last_success: None,
            protocol: Some("2025-11-25".into()),
            version: Some("1.0.0".into()),
            items: pins.iter().map(item).collect(),
        };
        store.save_check(check).await?;
        let saved = Edit::open(config, server, &trust, 0, None)?.commit(pins, &signer, &trust)?;
        let drifted = (0..DRIFTED).map(tool_name).map(|name| {
            let live = definition(&name, "Dates are in UTC.");
            Quarantine {
                server: server.clone(),
                kind: Kind::Tool,
                pin_hash: hash(&definition(&name, "")),
                approved: saved.serial,
                runtime_hash: hash(&live),
                live: live.to_string(),
                since: Timestamp::now(),
                acknowledged_by: None,
                name,
            }
        });
        if number % 10 == 0 {
            store.quarantine(drifted.collect()).await?;
        }
    }
    Ok(())
}

/// Calls are spread evenly over all tools, which is the hardest case for the index.
async fn record(store: &Store) -> Result<()> {
    for number in 0..RECORDS {
        let spread = number * 7919 % (SERVERS * TOOLS_EACH);
        let tool = tool_name(spread % TOOLS_EACH);
        let (kind, decision, reason) = match number % 97 {
            0 => (EntryKind::Refusal, "blocked", "policy"),
            _ => (EntryKind::Call, "allowed", ""),
        };
        store.log().record(&Entry {
            agent: ["support", "release", "research"][number % 3],
            server: &format!("server-{:02}", spread / TOOLS_EACH),
            tool: &tool,
            pin_hash: Some(Digest::of(tool.as_bytes())),
            reason,
            arguments: Some(&number.to_le_bytes()),
            ..Entry::new(kind, decision)
        });
        if number % BATCH == BATCH - 1 {
            store.log().flush().await?;
        }
    }
    Ok(())
}

async fn measure(config: Arc<Config>, store: &Store) -> Result<()> {
    let options = Options {
        config: Arc::new(move || Arc::clone(&config)),
        store: store.clone(),
        metrics: None,
        signer: None,
    };
    let console = pinhold_console::start(std::net::TcpListener::bind("127.0.0.1:0")?, options)?;
    let token = pinhold_console::api_token(store, Role::Admin, Duration::from_hours(1)).await?;
    let client = pinhold_system::http_client(None)?.no_proxy().build()?;
    println!("{} records\n", store.record_count().await?);
    println!("{:42} {:>9} {:>9}", "page", "first, ms", "median");
    for page in PAGES {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            // Any change of state voids the console's cache, and a busy gateway makes many.
            store.put("crowd", "round", "", None).await?;
            let start = Instant::now();
            let request = client.get(format!("{}{page}", console.url()));
            let reply = request.bearer_auth(&token).send().await?;
            reply.error_for_status()?.bytes().await?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        let first = times[0];
        times.sort_by(f64::total_cmp);
        println!("{page:42} {first:9.1} {:9.1}", times[ROUNDS / 2]);
    }
    Ok(())
}
