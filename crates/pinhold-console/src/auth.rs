//! Logins: one-time links, sessions and API tokens.
//!
//! The store holds only a hash of each secret. A change asked for with a cookie must also carry
//! the session's CSRF token, which no other site can read.
//!
//! A browser sends a cookie to every port of its host, and on 127.0.0.1 those are other programs.
//! So without HTTPS the cookie alone never yields that token: it is handed over once, at the login,
//! to storage that belongs to the console's own port.

mod id_token;
pub mod oidc;
mod person;
pub mod secret;

use std::time::Duration;

use http::header::SET_COOKIE;
use pinhold_store::Store;
use serde::{Deserialize, Serialize};

pub use person::{Person, Role};

use crate::hosts;
use crate::pages::Context;
use crate::problem::Problem;
use crate::reply::{self, Reply};
use crate::server::Error;

/// How long a [`login_link`] works.
pub const LINK_LIFETIME: Duration = Duration::from_mins(10);

const LINKS: &str = "console-link";
const SESSIONS: &str = "console-session";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<P> {
    v: u32,
    person: P,
}

/// A link that logs the current user in, once, at the console at `base`.
pub async fn login_link(store: &Store, base: &str, role: Role) -> Result<String, Error> {
    let token = issue(store, (LINKS, LINKS), &current_user(role), LINK_LIFETIME).await?;
    Ok(format!("{base}/login?token={token}"))
}

/// A bearer token for the JSON API, in the current user's name.
pub async fn api_token(store: &Store, role: Role, lifetime: Duration) -> Result<String, Error> {
    Ok(issue(store, (SESSIONS, SESSIONS), &current_user(role), lifetime).await?)
}

/// Ends every session, API token and unused link, and returns how many there were.
pub async fn end_all_logins(store: &Store) -> Result<usize, Error> {
    let mut ended = 0;
    for space in [LINKS, SESSIONS] {
        for (key, _) in store.list(space).await? {
            ended += usize::from(store.take(space, &key).await?.is_some());
        }
    }
    Ok(ended)
}

fn current_user(role: Role) -> Person {
    let name = pinhold_system::user_name();
    Person::Local { name, role }
}

/// The secret is good only for its `purpose`, so a cookie's cannot pass as a bearer token.
async fn issue(
    store: &Store,
    (space, purpose): (&str, &str),
    person: &Person,
    lifetime: Duration,
) -> Result<String, pinhold_store::Error> {
    let token = secret::generate();
    let value = serde_json::to_string(&Stored { v: FORMAT, person })?;
    let key = secret::derive(purpose, &token);
    store.put(space, &key, &value, Some(lifetime)).await?;
    Ok(token)
}

fn read(stored: &str) -> Result<Person, Problem> {
    let stored = serde_json::from_str::<Stored<Person>>(stored).ok();
    let known = stored.filter(|stored| stored.v == FORMAT);
    known.map(|stored| stored.person).ok_or_else(|| {
        Problem::forbidden("This login was made by a newer pinhold. Upgrade this one.")
    })
}

/// Uses up a link's token, and says whose it was.
pub async fn redeem(store: &Store, token: &str) -> Result<Option<Person>, Problem> {
    let key = secret::derive(LINKS, token);
    // Taking is a write, which a stranger's guesses must not cause.
    if store.get(LINKS, &key).await?.is_none() {
        return Ok(None);
    }
    let taken = store.take(LINKS, &key).await?;
    taken.as_deref().map(read).transpose()
}

/// Starts a session for `person`, and leads to the page at `next`.
pub async fn begin(context: &Context<'_>, person: &Person, next: &str) -> Result<Reply, Problem> {
    let (store, lifetime) = (&context.console.store, context.config.console.session.get());
    let name = Cookie::Session.name(context);
    let token = issue(store, (SESSIONS, &name), person, lifetime).await?;
    let onward = match context.arrival.secure {
        true => reply::redirect(next),
        false => reply::redirect(&format!("{next}#csrf={}", csrf(store, &token))),
    };
    Ok(Cookie::Session.set(context, onward, &token, lifetime))
}

fn csrf(store: &Store, token: &str) -> String {
    let key = hex::encode(store.derive_key("console forms"));
    secret::derive("csrf", &format!("{token}\0{key}"))
}

/// A request's session. Holding one proves that the request is neither anonymous nor forged.
pub struct Login {
    pub person: Person,
    pub role: Role,
    token: String,
    /// Where the store has it.
    key: String,
}

impl Login {
    /// `None` if the request has no session that is still good.
    pub async fn of(context: &Context<'_>) -> Result<Option<Self>, Problem> {
        let request = context.request;
        let store = &context.console.store;
        // A proxy in front may add a bearer token of its own, so each is tried.
        let bearer = request.bearer().map(|token| (token, false));
        let cookie = Cookie::Session.get(context).map(|token| (token, true));
        for (token, is_cookie) in [bearer, cookie].into_iter().flatten() {
            let key = match is_cookie {
                true => secret::derive(&Cookie::Session.name(context), token),
                false => secret::derive(SESSIONS, token),
            };
            let Some(stored) = store.get(SESSIONS, &key).await? else {
                continue;
            };
            let person = read(&stored)?;
            let Some(role) = person.role(&context.config.console) else {
                continue;
            };
            let login = Self {
                person,
                role,
                token: token.to_owned(),
                key,
            };
            if is_cookie && !request.method.is_safe() {
                login.check_not_forged(context)?;
            }
            return Ok(Some(login));
        }
        Ok(None)
    }

    fn check_not_forged(&self, context: &Context<'_>) -> Result<(), Problem> {
        let public_url = context.console.public_url.as_ref();
        let expected = csrf(&context.console.store, &self.token);
        if secret::same(context.request.param("csrf"), &expected)
            && !hosts::is_cross_origin(context.request, public_url)
        {
            return Ok(());
        }
        Err(Problem::forbidden(
            "This request did not come from a page of your current login. Check that JavaScript \
             is on, log in again, and retry.",
        ))
    }

    /// The CSRF token as a page may hold it. Where it is empty, the page's script fills it in.
    pub fn csrf(&self, context: &Context<'_>) -> String {
        match context.arrival.secure {
            true => csrf(&context.console.store, &self.token),
            false => String::new(),
        }
    }

    pub fn require(&self, role: Role) -> Result<(), Problem> {
        if self.role >= role {
            return Ok(());
        }
        let own = self.role;
        Err(Problem::forbidden(format!(
            "This takes the {role} role, and yours is {own}."
        )))
    }

    /// Refuses a person who may not approve a call of `agent`.
    pub fn may_approve(&self, context: &Context<'_>, agent: &str) -> Result<(), Problem> {
        self.require(Role::Approver)?;
        if self.person.owns(agent, &context.config.console) {
            let message = "This agent is yours, so someone else must approve its calls.";
            return Err(Problem::forbidden(message));
        }
        Ok(())
    }

    /// Asks again and again whether this session still stands, for a reply that lasts.
    pub fn watcher(&self) -> Watcher {
        Watcher {
            key: self.key.clone(),
            person: self.person.clone(),
        }
    }

    pub async fn end(&self, context: &Context<'_>, reply: Reply) -> Result<Reply, Problem> {
        context.console.store.take(SESSIONS, &self.key).await?;
        Ok(Cookie::Session.set(context, reply, "", Duration::ZERO))
    }
}

pub struct Watcher {
    key: String,
    person: Person,
}

impl Watcher {
    pub async fn stands(&self, store: &Store, settings: &pinhold_config::Console) -> bool {
        self.person.role(settings).is_some()
            && matches!(store.get(SESSIONS, &self.key).await, Ok(Some(_)))
    }
}

#[derive(Clone, Copy)]
pub enum Cookie {
    Session,
    /// An OpenID Connect login that is under way.
    Attempt,
}

impl Cookie {
    /// Browsers share cookies between ports, and two consoles must not log each other out.
    fn name(self, context: &Context<'_>) -> String {
        let prefix = if context.arrival.secure {
            "__Host-"
        } else {
            ""
        };
        let kind = match self {
            Self::Session => "session",
            Self::Attempt => "attempt",
        };
        format!("{prefix}pinhold-{kind}-{}", context.console.store.id())
    }

    pub fn get<'a>(self, context: &Context<'a>) -> Option<&'a str> {
        context.request.cookie(&self.name(context))
    }

    /// `Lax`, because links in chat and mail must arrive logged in. No GET changes anything.
    pub fn set(self, context: &Context<'_>, reply: Reply, value: &str, lasts: Duration) -> Reply {
        let (name, seconds) = (self.name(context), lasts.as_secs());
        let secure = if context.arrival.secure {
            "; Secure"
        } else {
            ""
        };
        let line = format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax");
        reply::with(reply, SET_COOKIE, &(line + secure))
    }
}
