//! Following the queue. An answer counts only for the request that was on screen when it was typed.

use std::collections::HashSet;
use std::io::Write;
use std::time::Duration;

use pinhold_config::Time;
use pinhold_core::visible;
use pinhold_store::{Cause, Request, State, Verdict};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Desk, show};
use crate::cli::Format;
use crate::output::{self, BOLD};

const READING_TIME: Duration = Duration::from_secs(2);

type Lines = UnboundedReceiver<String>;

enum Answer {
    Decide(Verdict),
    Skip,
    Quit,
}

impl Desk {
    pub(super) async fn watch(&self) -> anyhow::Result<()> {
        let asking = output::interactive() && self.format == Format::Text;
        let mut lines = asking.then(typed_lines);
        let (mut changes, mut shown) = (self.store.watch(), HashSet::new());
        anstream::eprintln!("Waiting for held calls. Press Ctrl-C to stop.");
        loop {
            let seen = changes.borrow_and_update().activity;
            let pending = self.store.pending().await?;
            shown.retain(|id| pending.iter().any(|request| request.id == *id));
            for request in pending {
                if shown.insert(request.id.clone()) && !self.offer(&request.id, &mut lines).await? {
                    return Ok(());
                }
            }
            changes.wait_for(|now| now.activity != seen).await?;
        }
    }

    /// Waits until a request is decided elsewhere, or ends.
    async fn settled(&self, id: &str) -> anyhow::Result<Request> {
        let mut changes = self.store.watch();
        loop {
            let seen = changes.borrow_and_update().activity;
            let request = self.store.approval(id).await?.request;
            if request.state != State::Pending {
                return Ok(request);
            }
            changes.wait_for(|now| now.activity != seen).await?;
        }
    }

    /// Returns whether to go on.
    async fn offer(&self, id: &str, lines: &mut Option<Lines>) -> anyhow::Result<bool> {
        let approval = self.store.approval(id).await?;
        let request = &approval.request;
        if request.state != State::Pending {
            return Ok(true);
        }
        // Output that is not a terminal may be a log file.
        let arguments = match lines {
            Some(_) => approval.arguments.as_deref(),
            None => approval.masked_arguments.as_deref(),
        };
        if self.format == Format::Json {
            output::json_text(&show::to_json(request, arguments)?.to_string());
            return Ok(true);
        }
        anstream::println!();
        show::describe(request, arguments);
        let Some(lines) = lines else {
            self.print_choices(request);
            return Ok(true);
        };
        let answer = tokio::select! {
            answer = ask(request, lines) => answer?,
            settled = self.settled(id) => {
                let Request { state, decided_by, .. } = settled?;
                let by = decided_by.map(|by| format!(", decided by {}", visible(&by)));
                anstream::eprintln!("\nIt waits no longer: {state}{}.", by.unwrap_or_default());
        // An answer that was on its way must not meet the next question.
        tokio::time::sleep(READING_TIME).await;
                Answer::Skip
            }
        };
        match answer {
            Answer::Decide(verdict) => {
                if let Err(error) = self.decide(id, verdict).await {
                    output::warning(error);
                }
            }
            Answer::Skip => {}
            Answer::Quit => return Ok(false),
        }
        Ok(true)
    }
}

async fn ask(request: &Request, lines: &mut Lines) -> anyhow::Result<Answer> {
    while lines.try_recv().is_ok() {}
    let credential = show::has(request, Cause::Credential);
    let more = match credential {
        true => " [c]redential for good,",
        false => "",
    };
    loop {
        anstream::eprint!(
            "\x07{BOLD}Run it?{BOLD:#} [y]es, [n]o, a time such as 1h,{more} [s]kip: "
        );
        std::io::stderr().flush()?;
        let Some(line) = lines.recv().await else {
            return Ok(Answer::Quit);
        };
        return Ok(match line.trim().to_lowercase().as_str() {
            "y" | "yes" => Answer::Decide(Verdict::Approve),
            "n" | "no" => Answer::Decide(Verdict::Reject(None)),
            "c" if credential => Answer::Decide(Verdict::AllowCredential),
            "s" | "skip" => Answer::Skip,
            "q" | "quit" => Answer::Quit,
            other => match other.parse::<Time>() {
                Ok(time) if !time.get().is_zero() => Answer::Decide(Verdict::Grant(time.get())),
                _ => continue,
            },
        });
    }
}

/// Reads all the time, so that what was typed before a question can be thrown away.
fn typed_lines() -> Lines {
    let (sender, lines) = unbounded_channel();
    std::thread::spawn(move || {
        let mut typed = std::io::stdin().lines().map_while(Result::ok);
        typed.try_for_each(|line| sender.send(line))
    });
    lines
}
