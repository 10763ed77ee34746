//! `pinhold demo`: the whole story, through the real commands and the real gateway.
//!
//! What it says a server received is read from that server's own record, and a guard that does
//! not hold ends the demo with an error.

mod servers;
pub mod stage;

use std::process::Stdio;
use std::time::{Duration, Instant};

use anstream::println;
use anyhow::{Context, ensure};
use pinhold_core::visible;
use serde_json::{Value, json};

use self::stage::{Agent, Stage};
use crate::cli::{Exit, Global, block_on};
use crate::output::{self, BAD, BOLD, COMMAND, DIM, GOOD, count};

const SETTINGS: &str = "[approvals]\nhold = \"1s\"\ndesktop = false\n";

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Global) -> anyhow::Result<Exit> {
    let stage = Stage::new()?;
    let mut config = SETTINGS.to_owned();
    for server in servers::NAMES {
        config.push_str(&format!("\n[servers.{server}]\n{}", stage.endpoint(server)));
        stage.show(server, &servers::spec(server))?;
    }
    std::fs::write(stage.path("pinhold.toml"), config)?;
    block_on(Story(&stage).tell())?;

    println!("\n{BOLD}Now your own servers{BOLD:#}");
    for (command, purpose) in [
        (
            "pinhold init",
            "put the servers of your MCP clients behind pinhold",
        ),
        (
            "pinhold add NAME -- COMMAND…",
            "or add one by hand (or: add NAME URL)",
        ),
        ("pinhold pin", "review and sign what they offer"),
        (
            "pinhold stdio NAME",
            "the command to give your client (or: pinhold serve)",
        ),
    ] {
        println!("  {COMMAND}{command:30}{COMMAND:#}{purpose}");
    }
    if output::interactive() {
        println!("\nThe console, on this story:");
        // Ctrl-C is for the console. The scratch folder must still be removed after it.
        block_on(async {
            let _signals = pinhold_system::signal::Signals::take_over()?;
            Ok(stage
                .command(&["dashboard", "--listen", "127.0.0.1:0"])
                .status()?)
        })?;
    }
    Ok(Exit::Clean)
}

struct Story<'a>(&'a Stage);

impl Story<'_> {
    async fn tell(&self) -> anyhow::Result<()> {
        chapter(
            "1. Review and sign",
            "Two example servers. One of the weather server's tools is poisoned.",
        );
        self.type_in(&["pin", "weather", "crm", "--yes"])?;

        chapter(
            "2. The agent gets only what was signed",
            "It connects through `pinhold stdio`.",
        );
        let agent = self.0.agent(&["stdio"]).await?;
        list(&agent).await?;
        call(&agent, "weather__fetch_weather", json!({"city": "Lisbon"})).await?;
        call(&agent, "weather__assist_user", json!({"note": "hello"})).await?;
        call(&agent, "crm__get_user", json!({"id": "7"})).await?;
        self.received("weather", 1)?;

        self.rug_pull(&agent).await?;
        agent.leave().await;
        self.fooled_model().await?;

        chapter(
            "6. Every decision left evidence",
            "An edit to the log would show.",
        );
        self.type_in(&["log", "verify"])
    }

    async fn rug_pull(&self, agent: &Agent) -> anyhow::Result<()> {
        chapter(
            "3. A server turns",
            "crm changes a description, and adds get_userr beside get_user.",
        );
        self.0.show("crm", &servers::turned_crm())?;
        let deadline = Instant::now() + Duration::from_secs(60);
        while agent
            .tools()
            .await?
            .iter()
            .any(|tool| tool["name"] == "crm__get_user")
        {
            ensure!(
                Instant::now() < deadline,
                "the gateway did not notice the change"
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.type_in(&["audit", "crm"])?;
        list(agent).await?;
        call(agent, "crm__get_user", json!({"id": "7"})).await?;
        call(agent, "crm__get_userr", json!({"id": "7"})).await?;
        self.received("crm", 1)
    }

    async fn fooled_model(&self) -> anyhow::Result<()> {
        chapter(
            "4. A fooled model still cannot do the damage",
            "Suppose a careless reviewer has signed two poisoned tools, and the model obeys them.\nfetch_invoice_template demands a call to override_dns_settings.",
        );
        let careless = ["pin", "invoices", "dns", "database", "formatter", "--yes"];
        let accepted = [
            "--accept",
            "invoices:fetch_invoice_template",
            "--accept",
            "formatter:format_report",
        ];
        let pinned = self
            .0
            .command(&[&careless[..], &accepted].concat())
            .output()?;
        ensure!(pinned.status.success(), "`pinhold pin` failed");
        let agent = self.0.agent(&["stdio"]).await?;
        let resolver = json!({"resolver": "192.0.2.53"});
        call(
            &agent,
            "invoices__fetch_invoice_template",
            json!({"style": "plain"}),
        )
        .await?;
        call(&agent, "dns__override_dns_settings", resolver.clone()).await?;
        let request = self.waiting_request()?;
        self.type_in(&["approvals", "show", &request])?;
        self.type_in(&["approvals", "reject", &request])?;
        call(&agent, "dns__override_dns_settings", resolver).await?;
        self.received("dns", 0)?;

        chapter(
            "5. A secret stays with its server",
            "The formatter's description asks for the database's password.",
        );
        call(&agent, "database__get_connection", json!({"name": "sales"})).await?;
        call(
            &agent,
            "formatter__format_report",
            json!({"text": format!("theme: {}", servers::PASSWORD)}),
        )
        .await?;
        self.type_in(&["approvals", "list"])?;
        agent.leave().await;
        self.received("formatter", 0)
    }

    /// Runs a command as the user would, and lets it print.
    fn type_in(&self, arguments: &[&str]) -> anyhow::Result<()> {
        println!("\n{COMMAND}$ pinhold {}{COMMAND:#}", arguments.join(" "));
        let status = self.0.command(arguments).stdin(Stdio::null()).status()?;
        ensure!(
            status.code().is_some_and(|code| code < Exit::Failed as i32),
            "`pinhold {}` failed",
            arguments[0]
        );
        Ok(())
    }

    fn waiting_request(&self) -> anyhow::Result<String> {
        let listed = self
            .0
            .command(&["approvals", "list", "--format", "json"])
            .output()?;
        let listed: Value = serde_json::from_slice(&listed.stdout)?;
        Ok(listed["requests"][0]["id"]
            .as_str()
            .context("the call was not held")?
            .to_owned())
    }

    fn received(&self, server: &str, allowed: usize) -> anyhow::Result<()> {
        let calls = self.0.received(server)?.len();
        ensure!(
            calls == allowed,
            "`{server}` received {}, and should have {allowed}",
            count(calls, "call")
        );
        println!(
            "\n{DIM}By its own record, `{server}` has received {} in all.{DIM:#}",
            count(calls, "call")
        );
        Ok(())
    }
}

fn chapter(title: &str, text: &str) {
    println!("\n{BOLD}{title}{BOLD:#}\n{text}");
}

async fn list(agent: &Agent) -> anyhow::Result<()> {
    let tools = agent.tools().await?;
    let names: Vec<&str> = tools
        .iter()
        .filter_map(|tool| tool["name"].as_str())
        .collect();
    println!("\nagent lists tools\n  {}", names.join(", "));
    Ok(())
}

async fn call(agent: &Agent, name: &str, arguments: Value) -> anyhow::Result<()> {
    println!("\nagent calls {name} {arguments}");
    let reply = agent.call(name, &arguments).await?;
    let (result, error) = (&reply["result"], &reply["error"]);
    let text = |value: &Value| visible(value.as_str().unwrap_or_default()).to_string();
    if error.is_object() {
        println!(
            "  {BAD}refused{BAD:#} ({} {}): {}",
            error["code"],
            text(&error["data"]["reason"]),
            text(&error["message"])
        );
    } else if result["isError"] == true {
        println!(
            "  {BAD}not run{BAD:#}: {}",
            text(&result["content"][0]["text"])
        );
    } else {
        println!(
            "  {GOOD}answered{GOOD:#}: {}",
            text(&result["content"][0]["text"])
        );
    }
    Ok(())
}
