//! The pages. Each is one struct that is both a template and the JSON API's reply, so the two
//! cannot disagree.

pub mod approvals;
mod call;
mod chart;
mod comparison;
pub mod drift;
pub mod events;
pub mod evidence;
pub mod links;
pub mod login;
pub mod overview;
mod paging;
pub mod reports;
pub mod servers;
pub mod tools;

use std::ops::Deref;
use std::sync::Arc;

use askama::Template;
use askama::filters::Safe;
use http::StatusCode;
use jiff::Timestamp;
use pinhold_config::Config;
use pinhold_core::Severity;
use pinhold_store::Store;
use pinhold_system::quoted;
use serde::Serialize;

use crate::auth::{Login, Role};
use crate::filters;
use crate::hosts::Arrival;
use crate::picture::Picture;
use crate::problem::Problem;
use crate::reply::{self, Reply};
use crate::request::{Format, Request, local_target};
use crate::server::Console;

/// A request from anyone.
pub struct Context<'a> {
    pub console: &'a Arc<Console>,
    pub config: Arc<Config>,
    pub request: &'a Request,
    pub arrival: Arrival,
}

/// A request from someone who is logged in.
pub struct Visit<'a> {
    context: Context<'a>,
    pub login: Login,
    pub store: &'a Store,
    pub picture: Arc<Picture>,
    /// The requests that wait for a person, oldest first.
    pub pending: Vec<pinhold_store::Request>,
}

impl<'a> Deref for Visit<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

impl<'a> Visit<'a> {
    pub async fn new(context: Context<'a>, login: Login) -> Result<Self, Problem> {
        let Console {
            store, pictures, ..
        } = &**context.console;
        Ok(Self {
            picture: pictures.get(&context.config, store).await?,
            pending: store.pending().await?,
            context,
            login,
            store,
        })
    }

    /// Answers with `view`, as a page or as JSON.
    pub fn show(&self, title: &str, view: &(impl Template + Serialize)) -> Result<Reply, Problem> {
        if self.request.format == Format::Json {
            return reply::json(StatusCode::OK, view);
        }
        let frame = Frame {
            live: true,
            ..Frame::new(self.request, Some(self), title, view)?
        };
        Ok(reply::html(StatusCode::OK, frame.render()?))
    }

    /// Answers a change: a program gets `outcome`, and a person goes back to the form's page.
    pub fn done(&self, outcome: &impl Serialize, page: &str) -> Result<Reply, Problem> {
        match self.request.format {
            Format::Json => reply::json(StatusCode::OK, outcome),
            Format::Html => {
                let back = local_target(self.request.param("back"));
                Ok(reply::redirect(back.unwrap_or(page)))
            }
        }
    }

    /// The hidden fields of every form.
    pub fn fields(&self) -> Result<Safe<String>, askama::Error> {
        #[derive(Template)]
        #[template(
            ext = "html",
            source = r#"<input type="hidden" name="csrf" value="{{ csrf }}"><input type="hidden" name="back" value="{{ back }}">"#
        )]
        struct Fields<'a> {
            csrf: String,
            back: &'a str,
        }
        let (csrf, back) = (self.login.csrf(self), &*self.request.target);
        Fields { csrf, back }.render().map(Safe)
    }

    pub fn is_admin(&self) -> bool {
        self.login.role == Role::Admin
    }

    pub fn is_approver(&self) -> bool {
        self.login.role >= Role::Approver
    }

    /// A `pinhold` command for this configuration that can be pasted into a shell anywhere.
    pub fn command(&self, words: &[&str]) -> String {
        let path = self.config.path().to_string_lossy();
        let words = words.iter().copied().chain(["--config", &*path]);
        words.fold("pinhold".to_owned(), |line, word| {
            line + " " + &quoted(word)
        })
    }
}

/// What is around every page.
#[derive(Template)]
#[template(path = "frame.html")]
pub struct Frame<'a> {
    title: &'a str,
    body: String,
    request: &'a Request,
    visit: Option<&'a Visit<'a>>,
    /// Whether the script keeps the page current.
    live: bool,
    now: Timestamp,
}

struct Tab {
    path: &'static str,
    label: &'static str,
    current: bool,
    count: usize,
    tone: &'static str,
}

impl<'a> Frame<'a> {
    pub fn new(
        request: &'a Request,
        visit: Option<&'a Visit<'a>>,
        title: &'a str,
        view: &impl Template,
    ) -> Result<Self, askama::Error> {
        Ok(Self {
            title,
            body: view.render()?,
            request,
            visit,
            live: false,
            now: Timestamp::now(),
        })
    }

    /// Assets are found by a relative path, so approval links work under a proxy's prefix too.
    fn root(&self) -> String {
        let path = self.request.target.split('?').next().unwrap_or_default();
        "../".repeat(path.matches('/').count().saturating_sub(1))
    }

    fn is_narrow(&self) -> bool {
        let first = self.request.segments.first();
        !self.live || (self.request.segments.len() > 1 && first.is_some_and(|it| it == "approvals"))
    }

    /// How many things wait for a person.
    fn waiting(&self) -> usize {
        self.tabs().iter().map(|tab| tab.count).sum()
    }

    fn tabs(&self) -> Vec<Tab> {
        let Some(visit) = self.visit else {
            return Vec::new();
        };
        let section = match self.request.segments.first().map(String::as_str) {
            None | Some("overview" | "servers") => "",
            Some("tool") => "tools",
            Some(section) => section,
        };
        let gravest = visit.picture.open_alerts().map(|it| it.severity).max();
        let drift_tone = filters::tone(gravest.unwrap_or(Severity::Info).as_str());
        let tabs = [
            ("", "Overview", 0, ""),
            ("tools", "Tools", 0, ""),
            (
                "drift",
                "Drift",
                visit.picture.open_alerts().count(),
                drift_tone,
            ),
            ("approvals", "Approvals", visit.pending.len(), "warn"),
            ("evidence", "Evidence", 0, ""),
            ("drill", "Drill", 0, ""),
        ];
        let tab = |(path, label, count, tone)| Tab {
            path,
            label,
            current: path == section,
            count,
            tone,
        };
        tabs.map(tab).into()
    }
}

/// A page for someone who need not be logged in.
pub fn plain(
    request: &Request,
    status: StatusCode,
    title: &str,
    view: &impl Template,
) -> Result<Reply, Problem> {
    let page = Frame::new(request, None, title, view)?.render()?;
    Ok(reply::html(status, page))
}
