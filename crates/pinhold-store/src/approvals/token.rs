//! The tokens in approval links.
//!
//! A token is a MAC of one request and one action, and is stored nowhere. It works only while its
//! request is pending, so it expires with the request, and using either token ends both.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::{Approval, Request, Verdict};
use crate::error::{Error, Result};
use crate::store::Store;

const VERSION: &str = "pht1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Approve,
    Reject,
}

impl Store {
    /// The token that lets its holder take `action` on the request. Never log it.
    pub fn token(&self, id: &str, action: Action) -> String {
        let action: &[u8] = match action {
            Action::Approve => b"approve",
            Action::Reject => b"reject",
        };
        let mac = (self.0.keys.token).of_parts(&[VERSION.as_bytes(), id.as_bytes(), action]);
        format!("{VERSION}.{id}.{}", BASE64_URL_SAFE_NO_PAD.encode(mac))
    }

    /// The request that a token for `action` belongs to, in whatever state. Changes nothing.
    pub async fn peek_token(&self, token: &str, action: Action) -> Result<Approval> {
        let found = self.approval(self.request_of(token, action)?).await;
        found.map_err(hide_request)
    }

    /// Approves once, or rejects.
    pub async fn decide_by_token(&self, token: &str, action: Action, by: &str) -> Result<Request> {
        let verdict = match action {
            Action::Approve => Verdict::Approve,
            Action::Reject => Verdict::Reject(None),
        };
        let decided = self.decide(self.request_of(token, action)?, verdict, by);
        decided.await.map_err(hide_request)
    }

    fn request_of<'a>(&self, token: &'a str, action: Action) -> Result<&'a str> {
        let id = token.split('.').nth(1).ok_or(Error::Token)?;
        verify_slices_are_equal(token.as_bytes(), self.token(id, action).as_bytes())
            .map_err(|_| Error::Token)?;
        Ok(id)
    }
}

fn hide_request(error: Error) -> Error {
    match error {
        Error::NoRequest(_) => Error::Token,
        other => other,
    }
}
