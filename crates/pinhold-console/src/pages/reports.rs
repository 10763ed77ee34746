//! The reports that `pinhold drill` and `pinhold intake` leave in the store.
//!
//! A page shows the members named here; the API gives each report whole.

use askama::Template;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Visit;
use crate::filters;
use crate::problem::Problem;
use crate::reply::Reply;

const SPACE: &str = "report";
const FORMAT: u64 = 1;

#[derive(Serialize)]
#[serde(transparent)]
pub struct Saved<T> {
    whole: Value,
    #[serde(skip)]
    pub shown: T,
}

pub type Intake = Saved<Review>;

#[derive(Deserialize)]
pub struct Review {
    pub time: Timestamp,
    pub checks: Vec<Check>,
}

#[derive(Deserialize)]
pub struct Check {
    pub topic: String,
    pub status: String,
    pub summary: String,
    #[serde(default)]
    pub details: Vec<String>,
}

#[derive(Deserialize)]
struct Drill {
    time: Timestamp,
    attacks: Vec<Attack>,
    /// The servers that were left out, and why.
    skipped: Vec<String>,
}

#[derive(Deserialize)]
struct Attack {
    title: String,
    stopped: bool,
    layer: Option<String>,
    millis: Option<u64>,
    detail: Option<String>,
}

#[derive(Template, Serialize)]
#[template(path = "drill.html")]
struct Page<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    drill: Option<Saved<Drill>>,
}

pub async fn drill(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let drill = load(visit, "drill").await?;
    visit.show("Drill", &Page { visit, drill })
}

pub async fn intake(visit: &Visit<'_>, server: &str) -> Result<Option<Intake>, Problem> {
    load(visit, &format!("intake/{server}")).await
}

impl Drill {
    fn got_through(&self) -> usize {
        self.attacks.iter().filter(|it| !it.stopped).count()
    }
}

async fn load<T: DeserializeOwned>(
    visit: &Visit<'_>,
    key: &str,
) -> Result<Option<Saved<T>>, Problem> {
    let Some(text) = visit.store.get(SPACE, key).await? else {
        return Ok(None);
    };
    let whole: Value = serde_json::from_str(&text).unwrap_or_default();
    let shown = T::deserialize(&whole)
        .ok()
        .filter(|_| whole["version"] == FORMAT);
    let shown = shown.ok_or_else(|| {
        Problem::internal(format!(
            "The saved report `{key}` is damaged, or from a newer pinhold. Upgrade this one, or \
             make the report again."
        ))
    })?;
    Ok(Some(Saved { whole, shown }))
}
