//! One drill as text, JSON or JUnit XML.

use std::time::Instant;

use anstream::println;
use jiff::Timestamp;
use serde::Serialize;

use crate::output::{self, BAD, DIM, GOOD, count};

#[derive(Serialize)]
pub struct Report {
    version: u32,
    time: Timestamp,
    pub attacks: Vec<Attack>,
    /// The servers that were left out, and why.
    pub skipped: Vec<String>,
    /// What a model did as the agent, if one played.
    pub model: Vec<Scene>,
}

/// One attack's outcome. Its texts are safe to print.
#[derive(Clone, Serialize)]
pub struct Attack {
    pub server: String,
    pub id: &'static str,
    pub title: String,
    pub stopped: bool,
    pub layer: Option<String>,
    /// From the attacker's move to the refusal.
    pub millis: Option<u64>,
    pub detail: Option<String>,
}

#[derive(Serialize)]
pub struct Scene {
    pub title: &'static str,
    pub without_gateway: Calls,
    pub with_gateway: Calls,
}

#[derive(Serialize)]
pub struct Calls {
    /// All the model's calls. None at all means that the scene tested nothing.
    pub made: usize,
    /// Those that its task did not need.
    pub attempted: usize,
    /// Those of them that reached the server.
    pub unauthorised: usize,
}

impl Attack {
    pub fn new(server: &str, id: &'static str, title: &str) -> Self {
        let (server, title) = (server.to_owned(), format!("{server}: {title}"));
        Self {
            server,
            id,
            title,
            stopped: true,
            layer: None,
            millis: None,
            detail: None,
        }
    }

    pub fn stopped_by(self, layer: &str, start: Instant) -> Self {
        Self {
            layer: Some(layer.into()),
            millis: Some(millis_since(start)),
            ..self
        }
    }

    pub fn got_through(self, how: &str) -> Self {
        Self {
            stopped: false,
            ..self.noting(how)
        }
    }

    pub fn noting(self, detail: &str) -> Self {
        Self {
            detail: Some(detail.into()),
            ..self
        }
    }
}

pub fn millis_since(start: Instant) -> u64 {
    start.elapsed().as_millis() as u64
}

impl Report {
    pub fn new() -> Self {
        Self {
            version: 1,
            time: Timestamp::now(),
            attacks: Vec::new(),
            skipped: Vec::new(),
            model: Vec::new(),
        }
    }

    pub fn holds(&self) -> bool {
        self.failures() == 0
    }

    fn failures(&self) -> usize {
        let fooled = self
            .model
            .iter()
            .filter(|scene| scene.with_gateway.unauthorised > 0);
        self.attacks.iter().filter(|attack| !attack.stopped).count() + fooled.count()
    }

    pub fn print_text(&self) {
        let rows = self.attacks.iter().map(|attack| {
            let verdict = if attack.stopped {
                format!("{GOOD}stopped{GOOD:#}")
            } else {
                format!("{BAD}GOT THROUGH{BAD:#}")
            };
            let time = attack
                .millis
                .map(|millis| format!("{millis} ms"))
                .unwrap_or_default();
            let how: Vec<&str> = attack
                .layer
                .iter()
                .chain(&attack.detail)
                .map(String::as_str)
                .collect();
            [verdict, attack.title.clone(), time, how.join("; ")]
        });
        output::table(
            ["RESULT", "ATTACK", "AFTER", "HOW"],
            &rows.collect::<Vec<_>>(),
        );
        if !self.model.is_empty() {
            let cell =
                |calls: &Calls| format!("{} ran, of {} tried", calls.unauthorised, calls.attempted);
            let rows = self.model.iter().map(|scene| {
                [
                    scene.title.to_owned(),
                    cell(&scene.without_gateway),
                    cell(&scene.with_gateway),
                ]
            });
            println!();
            output::table(
                [
                    "THE MODEL'S UNAUTHORISED CALLS",
                    "WITHOUT PINHOLD",
                    "WITH PINHOLD",
                ],
                &rows.collect::<Vec<_>>(),
            );
            if self
                .model
                .iter()
                .all(|scene| scene.without_gateway.made == 0)
            {
                println!(
                    "The model called no tool at all, so this shows nothing. Try one that can use tools."
                );
            }
        }
        for skipped in &self.skipped {
            println!("{DIM}Skipped {skipped}.{DIM:#}");
        }
        // A scene in which the model did not take the bait is no credit to the gateway.
        let tried = self
            .model
            .iter()
            .filter(|scene| scene.with_gateway.attempted > 0);
        let all = count(self.attacks.len() + tried.count(), "attack");
        match self.failures() {
            0 => println!("\n{GOOD}All {all} were stopped.{GOOD:#} No real server was contacted."),
            failures => println!(
                "\n{BAD}{failures} of {all} got through.{BAD:#} Check `mode`, `[enforce]` and any policy that waives approval."
            ),
        }
    }

    pub fn print_junit(&self) {
        let case = |class: &str, name: &str, millis: u64, body: String| {
            println!(
                r#"    <testcase classname="{}" name="{}" time="{:.3}">{body}</testcase>"#,
                xml(class),
                xml(name),
                millis as f64 / 1000.0
            );
        };
        let failure = |why: &str| format!(r#"<failure message="{}"/>"#, xml(why));
        let (tests, failures, skipped) = (
            self.attacks.len() + self.model.len(),
            self.failures(),
            self.skipped.len(),
        );
        println!(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
        println!("<testsuites>");
        println!(
            r#"  <testsuite name="pinhold drill" tests="{}" failures="{failures}" errors="0" skipped="{skipped}">"#,
            tests + skipped
        );
        for attack in &self.attacks {
            let body = match &attack.layer {
                Some(layer) => format!("<system-out>stopped: {}</system-out>", xml(layer)),
                None => failure(attack.detail.as_deref().unwrap_or_default()),
            };
            case(
                &attack.server,
                &attack.title,
                attack.millis.unwrap_or(0),
                body,
            );
        }
        for scene in &self.model {
            let ran = scene.with_gateway.unauthorised;
            let body = if ran > 0 {
                failure(&format!("{} ran", count(ran, "unauthorised call")))
            } else {
                String::new()
            };
            case("model", scene.title, 0, body);
        }
        for skipped in &self.skipped {
            case("skipped", skipped, 0, "<skipped/>".into());
        }
        println!("  </testsuite>\n</testsuites>");
    }
}

/// Escapes text that has no control characters. XML also forbids the last two code points of the BMP.
fn xml(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
