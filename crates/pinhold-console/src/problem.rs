//! Why a request was not served, in words for the person who sent it.

use std::fmt::Display;

use askama::Template;
use http::StatusCode;

use crate::filters;
use crate::pages::{Frame, Visit};
use crate::reply::{self, Reply};
use crate::request::Request;

#[derive(Debug, Template)]
#[template(path = "problem.html")]
pub struct Problem {
    pub status: StatusCode,
    /// The cause and the next step. Backticks set off code.
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// The thing to be changed is no longer as it was shown.
    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    pub fn reply(&self, request: &Request, visit: Option<&Visit<'_>>) -> Reply {
        let reply = if request.wants_json() {
            reply::json(self.status, &serde_json::json!({"error": self.message})).ok()
        } else {
            let page = Frame::new(request, visit, self.title(), self).and_then(|it| it.render());
            page.ok().map(|page| reply::html(self.status, page))
        };
        reply.unwrap_or_else(|| reply::whole(self.status, "text/plain", self.title()))
    }

    fn title(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::CONFLICT => "Nothing was changed",
            StatusCode::GONE => "This link no longer works",
            StatusCode::BAD_GATEWAY => "The login did not finish",
            status if status.is_server_error() => "Something went wrong",
            _ => "That request cannot be served",
        }
    }
}

impl From<pinhold_store::Error> for Problem {
    fn from(error: pinhold_store::Error) -> Self {
        use pinhold_store::Error;
        match error {
            Error::NoRequest(_) => {
                Self::not_found("There is no such request. They are kept for a week.")
            }
            Error::Decided { state, .. } => Self::conflict(format!(
                "This request is no longer waiting: it was {state}."
            )),
            Error::NoCredential(_) => Self::invalid("This request carries no credential to allow."),
            Error::Token => {
                Self::forbidden("This link is not valid. Check that all of it was copied.")
            }
            other => Self::internal(other),
        }
    }
}

impl From<pinhold_config::Error> for Problem {
    fn from(error: pinhold_config::Error) -> Self {
        Self::internal(error)
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        Self::internal(error)
    }
}
