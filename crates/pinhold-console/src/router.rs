//! Sends each request to its handler.
//!
//! Only the routes in [`open`] answer without a login. Every other handler takes a [`Visit`], which
//! exists only for a request that is logged in and, if it changes anything, is not forged.

use std::net::SocketAddr;
use std::sync::Arc;

use http::header::WWW_AUTHENTICATE;
use http::{Method, StatusCode};
use hyper::body::Incoming;
use pinhold_store::Action;

use crate::auth::{Login, secret};
use crate::pages::{
    Context, Visit, approvals, drift, events, evidence, links, login, overview, reports, servers,
    tools,
};
use crate::problem::Problem;
use crate::reply::{self, Reply};
use crate::request::{Format, Request};
use crate::server::Console;
use crate::{assets, hosts};

pub async fn answer(
    console: &Arc<Console>,
    peer: SocketAddr,
    request: http::Request<Incoming>,
) -> Reply {
    let (head, body) = request.into_parts();
    let mut request = Request::new(head);
    let outcome = route(console, peer, &mut request, body).await;
    let mut reply = outcome.unwrap_or_else(|problem| problem.reply(&request, None));
    reply::protect(&mut reply);
    reply
}

async fn route(
    console: &Arc<Console>,
    peer: SocketAddr,
    request: &mut Request,
    body: Incoming,
) -> Result<Reply, Problem> {
    let config = (console.config)();
    let public_url = console.public_url.as_ref();
    let mut arrival = hosts::check(request, peer, public_url, &config.serve.allowed_hosts)?;
    arrival.secure |= console.tls.is_some();
    let verb = match request.method {
        Method::GET => Verb::Get,
        Method::HEAD => Verb::Head,
        Method::POST => Verb::Post,
        _ => {
            let message = "The console answers GET and POST.";
            return Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, message));
        }
    };
    if verb == Verb::Post {
        request.read_body(body).await?;
    }
    let context = Context {
        console,
        config,
        request,
        arrival,
    };
    let path: Vec<&str> = request.segments.iter().map(String::as_str).collect();
    if let Some(outcome) = open(&context, verb, &path).await {
        return outcome;
    }
    let Some(login) = Login::of(&context).await? else {
        return login::ask(&context, None);
    };
    let visit = Visit::new(context, login).await?;
    let outcome = match verb {
        Verb::Get | Verb::Head => show(&visit, &path).await,
        Verb::Post => change(&visit, &path).await,
    };
    Ok(outcome.unwrap_or_else(|problem| problem.reply(request, Some(&visit))))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Get,
    Head,
    Post,
}

async fn open(context: &Context<'_>, verb: Verb, path: &[&str]) -> Option<Result<Reply, Problem>> {
    use Verb::{Get, Head, Post};
    if context.request.format == Format::Json {
        return None;
    }
    Some(match (verb, path) {
        (Get | Head, ["assets", name]) => Ok(assets::get(name)?),
        (Get | Head, ["metrics"]) => metrics(context).await,
        (Get, ["login"]) => login::by_link(context).await,
        (Get, ["login", "oidc"]) => login::start_oidc(context).await,
        (Get, ["login", "callback"]) => login::finish_oidc(context).await,
        (Get | Head, ["approve"]) => links::show(context, Action::Approve).await,
        (Get | Head, ["reject"]) => links::show(context, Action::Reject).await,
        (Post, ["approve"]) => links::decide(context, Action::Approve).await,
        (Post, ["reject"]) => links::decide(context, Action::Reject).await,
        _ => return None,
    })
}

async fn show(visit: &Visit<'_>, path: &[&str]) -> Result<Reply, Problem> {
    match path {
        [] | ["overview"] => overview::show(visit).await,
        ["servers", name] => servers::show(visit, name).await,
        ["tools"] => tools::list(visit),
        ["tool"] => tools::show(visit),
        ["drift"] => drift::list(visit),
        ["approvals"] => approvals::list(visit).await,
        ["approvals", id] => approvals::show(visit, id).await,
        ["evidence"] => evidence::search(visit).await,
        ["evidence", "export"] => evidence::export(visit),
        ["drill"] => reports::drill(visit).await,
        ["events"] => Ok(events::stream(visit)),
        _ => Err(no_route()),
    }
}

async fn change(visit: &Visit<'_>, path: &[&str]) -> Result<Reply, Problem> {
    match path {
        ["logout"] => login::end(visit).await,
        ["block"] => servers::block(visit).await,
        ["unblock"] => servers::unblock(visit).await,
        ["drift", "keep"] => drift::keep(visit).await,
        ["drift", "release"] => drift::release(visit).await,
        ["drift", "accept"] => drift::accept(visit).await,
        ["approvals", id, "approve"] => approvals::approve(visit, id).await,
        ["approvals", id, "reject"] => approvals::reject(visit, id).await,
        ["approvals", id, "revoke"] => approvals::revoke(visit, id).await,
        ["evidence", "verify"] => evidence::verify(visit).await,
        _ => Err(no_route()),
    }
}

fn no_route() -> Problem {
    Problem::not_found("There is nothing at this address.")
}

/// A proxy on this machine can look like a local caller. So where the settings speak of one, or
/// give a token, nobody is let in without that.
async fn metrics(context: &Context<'_>) -> Result<Reply, Problem> {
    let Context {
        console, config, ..
    } = context;
    let public_host = console.public_url.as_ref().and_then(url::Url::host_str);
    let has_proxy =
        config.serve.tls_ends_at_proxy || !public_host.is_none_or(pinhold_system::is_loopback);
    let allowed = match &config.console.metrics_token {
        Some(token) => {
            let token = config.expand("console.metrics_token", token)?;
            !token.is_empty() && secret::same(context.request.bearer(), &token)
        }
        None => context.arrival.local && !has_proxy,
    };
    if !allowed {
        let text = "Set console.metrics_token, and send it as a bearer token.\n";
        let refusal = reply::whole(StatusCode::UNAUTHORIZED, "text/plain", text);
        return Ok(reply::with(refusal, WWW_AUTHENTICATE, "Bearer"));
    }
    let metrics = console.metrics.as_ref();
    let metrics = metrics.ok_or_else(|| Problem::not_found("Only `pinhold serve` has metrics."))?;
    // The other figures matter most when the store is in trouble.
    if let Ok(pending) = console.store.pending().await {
        metrics.pending_approvals(pending.len());
    }
    let media_type = pinhold_telemetry::CONTENT_TYPE;
    Ok(reply::whole(StatusCode::OK, media_type, metrics.render()))
}
