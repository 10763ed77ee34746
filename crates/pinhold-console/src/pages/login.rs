//! Logging in and out.

use std::time::Duration;

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;

use super::{Context, Visit, plain};
use crate::auth::oidc::Provider;
use crate::auth::{self, Cookie, Login, Person, secret};
use crate::problem::Problem;
use crate::reply::{self, Reply};
use crate::request::{link, local_target};

const ATTEMPT_LIFETIME: Duration = Duration::from_mins(10);

#[derive(Template)]
#[template(path = "login.html")]
struct Ask {
    notice: Option<&'static str>,
    oidc: Option<String>,
}

/// The reply to anyone who is not logged in. It says nothing about what was asked for.
pub fn ask(context: &Context<'_>, notice: Option<&'static str>) -> Result<Reply, Problem> {
    let request = context.request;
    let reply = if request.wants_json() {
        let message = "Send a bearer token from `pinhold dashboard --api-token`.";
        Problem::new(StatusCode::UNAUTHORIZED, message).reply(request, None)
    } else {
        let returns = request.method.is_safe() && !request.target.starts_with("/login");
        let oidc = oidc_link(context, if returns { &request.target } else { "/" });
        let page = Ask { notice, oidc };
        plain(request, StatusCode::UNAUTHORIZED, "Log in", &page)?
    };
    Ok(reply::with(reply, WWW_AUTHENTICATE, "Bearer"))
}

/// It starts at the address that the provider will return to, since the cookie must be there.
pub fn oidc_link(context: &Context<'_>, next: &str) -> Option<String> {
    let start = format!("{}/login/oidc", context.console.address);
    let oidc = context.config.console.oidc.as_ref();
    oidc.map(|_| link(&start, [("next", next)]))
}

pub async fn by_link(context: &Context<'_>) -> Result<Reply, Problem> {
    let next = local_target(context.request.param("next")).unwrap_or("/");
    let token = context.request.param("token");
    if let Some(token) = token
        && let Some(person) = auth::redeem(&context.console.store, token).await?
    {
        return auth::begin(context, &person, next).await;
    }
    if Login::of(context).await?.is_some() {
        return Ok(reply::redirect(next));
    }
    ask(
        context,
        token.map(|_| "That link has been used, or has expired."),
    )
}

pub async fn start_oidc(context: &Context<'_>) -> Result<Reply, Problem> {
    let attempt = secret::generate();
    let url = provider(context).await?.authorization_url(&attempt);
    let next = BASE64_URL_SAFE_NO_PAD.encode(context.request.param("next").unwrap_or("/"));
    let (onward, value) = (reply::redirect(url.as_str()), format!("{attempt}.{next}"));
    Ok(Cookie::Attempt.set(context, onward, &value, ATTEMPT_LIFETIME))
}

pub async fn finish_oidc(context: &Context<'_>) -> Result<Reply, Problem> {
    let request = context.request;
    let started = Cookie::Attempt
        .get(context)
        .and_then(|it| it.split_once('.'));
    let Some((attempt, next)) = started.filter(|(attempt, _)| {
        secret::same(request.param("state"), &secret::derive("state", attempt))
    }) else {
        let notice = "That login was not started in this browser, or took too long.";
        return ask(context, Some(notice));
    };
    if let Some(error) = request.param("error") {
        let message = format!("The identity provider refused the login: `{error}`.");
        return Err(Problem::forbidden(message));
    }
    let code = request.required("code")?;
    let identity = provider(context).await?.identify(code, attempt).await?;
    let unverified = identity.email.is_some() && !identity.email_verified;
    let person = Person::Oidc(identity);
    if person.role(&context.config.console).is_none() {
        let hint = match unverified {
            true => " Your email address does not count, as the provider has not verified it.",
            false => "",
        };
        return Err(Problem::forbidden(format!(
            "`{}` has no role here.{hint} Ask an admin to add you to `[console.oidc]`.",
            person.name()
        )));
    }
    let next = BASE64_URL_SAFE_NO_PAD.decode(next).unwrap_or_default();
    let next = local_target(str::from_utf8(&next).ok()).unwrap_or("/");
    let onward = auth::begin(context, &person, next).await?;
    Ok(Cookie::Attempt.set(context, onward, "", Duration::ZERO))
}

pub async fn end(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let reply = visit.done(&serde_json::json!({"state": "ended"}), "/")?;
    visit.login.end(visit, reply).await
}

async fn provider<'a>(context: &'a Context<'_>) -> Result<Provider<'a>, Problem> {
    let settings = context.config.console.oidc.as_ref();
    let settings = settings.ok_or_else(|| Problem::not_found("`[console.oidc]` is not set."))?;
    let redirect_uri = format!("{}/login/callback", context.console.address);
    Provider::discover(&context.config, settings, redirect_uri).await
}
