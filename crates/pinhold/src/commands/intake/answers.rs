//! The questions that only a person can answer. The answers are signed with the pins.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use pinhold_config::Config;
use pinhold_trust::{Edit, Trust};

use super::report::{Check, Status};
use crate::commands::pin::signing::KeyArgs;
use crate::commands::pin::{select, state::State};
use crate::output;

const REVIEW_DATE: &str = "review_date";

/// Each answer's name in the pins, its option, and the question.
const QUESTIONS: [(&str, &str, &str); 3] = [
    ("owner", "--owner", "Who answers for this server here?"),
    (
        "data_shared",
        "--data-shared",
        "What data may be shared with it?",
    ),
    (
        REVIEW_DATE,
        "--review-date",
        "When is it to be reviewed again (YYYY-MM-DD)?",
    ),
];

#[derive(clap::Args)]
pub struct Answers {
    /// Who answers for this server
    #[arg(long, value_name = "TEXT", value_parser = text)]
    owner: Option<String>,
    /// What data may be shared with it
    #[arg(long, value_name = "TEXT", value_parser = text)]
    data_shared: Option<String>,
    /// When it is to be reviewed again
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = date)]
    review_date: Option<String>,
}

fn text(answer: &str) -> Result<String, &'static str> {
    Some(answer.trim().to_owned())
        .filter(|it| !it.is_empty())
        .ok_or("it is empty")
}

fn date(answer: &str) -> Result<String, &'static str> {
    let date = answer.trim().parse::<Date>();
    date.map(|date| date.to_string())
        .map_err(|_| "write the date as in 2030-06-30")
}

impl Answers {
    pub fn given(&self) -> BTreeMap<String, String> {
        let answers = QUESTIONS
            .iter()
            .zip([&self.owner, &self.data_shared, &self.review_date]);
        answers
            .filter_map(|((name, ..), answer)| Some((name.to_string(), answer.clone()?)))
            .collect()
    }

    /// The answers on the command line or, if there are none, what a person types for those missing.
    pub fn completed(
        &self,
        kept: &BTreeMap<String, String>,
    ) -> anyhow::Result<BTreeMap<String, String>> {
        let mut answers = self.given();
        if !answers.is_empty() {
            return Ok(answers);
        }
        for (name, _, question) in QUESTIONS
            .iter()
            .filter(|(name, ..)| !kept.contains_key(*name))
        {
            while let Some(typed) =
                output::ask(&format!("{question} (Enter skips)"))?.filter(|it| !it.is_empty())
            {
                match if *name == REVIEW_DATE {
                    date(&typed)
                } else {
                    text(&typed)
                } {
                    Ok(answer) => {
                        answers.insert(name.to_string(), answer);
                        break;
                    }
                    Err(why) => output::warning(why),
                }
            }
        }
        Ok(answers)
    }
}

pub fn keep(
    config: &Config,
    server: &str,
    answers: &BTreeMap<String, String>,
    key: &KeyArgs,
    trust: &Trust,
    state: &mut State,
) -> anyhow::Result<()> {
    let signer = key.signer()?;
    signer.check_trusted(trust)?;
    let edit = Edit::open(config, server, trust, state.serial(server), Some(&signer))?;
    let mut pins = edit.current().clone();
    pins.intake.clone_from(answers);
    let saved = edit.commit(pins, &signer, trust)?;
    // Standard output is the report's.
    anstream::eprintln!("Signed the answers into {}.", saved.path.display());
    if saved.missing_signatures == 0 {
        return state.saw(server, saved.serial);
    }
    let missing = output::count(saved.missing_signatures, "more signature");
    output::warning(format!(
        "the pins are not in force until they have {missing}: {}",
        select::on(config, "sign", server)
    ));
    Ok(())
}

pub fn check(kept: &BTreeMap<String, String>) -> Check {
    let due = kept
        .get(REVIEW_DATE)
        .and_then(|date| date.parse::<Date>().ok());
    let today = Timestamp::now().strftime("%Y-%m-%d").to_string();
    let open = QUESTIONS
        .iter()
        .filter(|(name, ..)| !kept.contains_key(*name))
        .count();
    let (status, summary) = match due {
        Some(due) if due.to_string() < today => {
            (Status::Warning, format!("The review was due on {due}."))
        }
        _ if open > 0 => (
            Status::Info,
            format!("{} still to answer.", output::count(open, "question")),
        ),
        _ => (Status::Ok, "Answered, and signed with the pins.".into()),
    };
    let lines = QUESTIONS
        .iter()
        .map(|(name, option, question)| match kept.get(*name) {
            Some(answer) => format!("{question} {answer}"),
            None => format!("{question} (unanswered; use {option})"),
        });
    Check::new("Questions for a person", status, summary).with(lines)
}
