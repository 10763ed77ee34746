//! The pages behind a webhook's `approve_url` and `reject_url`.
//!
//! GET only shows, since chat programs fetch links to preview them. The form posts to the page's
//! own address, so the token is in no reply. Where approvers are named, deciding also takes a login.

use askama::Template;
use http::StatusCode;
use pinhold_store::{Action, Approval};

use super::call::Call;
use super::{Context, login, plain};
use crate::auth::{Login, Role};
use crate::problem::Problem;
use crate::reply::{self, Reply};

/// Who decided, when all that is known is that they had the link.
const HOLDER: &str = "webhook link";

#[derive(Template)]
#[template(path = "link.html")]
struct Page {
    call: Call,
    approves: bool,
    csrf: Option<String>,
    /// Where to log in, if that has to come first.
    login: Option<String>,
}

pub async fn show(context: &Context<'_>, action: Action) -> Result<Reply, Problem> {
    let approval = peek(context, action).await?;
    let login = Login::of(context).await?;
    respond(context, StatusCode::OK, approval, action, login)
}

pub async fn decide(context: &Context<'_>, action: Action) -> Result<Reply, Problem> {
    let approval = peek(context, action).await?;
    let login = match (Login::of(context).await, needs_login(context)) {
        (Ok(None), true) => {
            return respond(context, StatusCode::UNAUTHORIZED, approval, action, None);
        }
        (Err(problem), true) => return Err(problem),
        // The token is enough, so a form from before the login still works.
        (login, _) => login.ok().flatten(),
    };
    match (&login, action) {
        (Some(login), Action::Approve) => login.may_approve(context, &approval.request.agent)?,
        (Some(login), Action::Reject) => login.require(Role::Approver)?,
        (None, _) => {}
    }
    let by = login.as_ref().map_or(HOLDER.into(), |it| it.person.name());
    let store = &context.console.store;
    let status = match store.decide_by_token(token(context)?, action, &by).await {
        Ok(_) => StatusCode::OK,
        Err(pinhold_store::Error::Decided { .. }) => StatusCode::GONE,
        Err(error) => return Err(error.into()),
    };
    respond(context, status, peek(context, action).await?, action, login)
}

fn needs_login(context: &Context<'_>) -> bool {
    context.config.console.oidc.is_some()
}

fn token<'a>(context: &Context<'a>) -> Result<&'a str, pinhold_store::Error> {
    let token = context.request.param("token");
    token.ok_or(pinhold_store::Error::Token)
}

async fn peek(context: &Context<'_>, action: Action) -> Result<Approval, pinhold_store::Error> {
    let store = &context.console.store;
    store.peek_token(token(context)?, action).await
}

fn respond(
    context: &Context<'_>,
    status: StatusCode,
    approval: Approval,
    action: Action,
    login: Option<Login>,
) -> Result<Reply, Problem> {
    let is_approver = login.as_ref().is_some_and(|it| it.role >= Role::Approver);
    let call = Call::new(approval, is_approver);
    if context.request.wants_json() {
        return reply::json(status, &call);
    }
    let own_page = format!("/approvals/{}", call.request.id);
    let page = Page {
        call,
        approves: action == Action::Approve,
        login: login::oidc_link(context, &own_page).filter(|_| login.is_none()),
        csrf: login.map(|login| login.csrf(context)),
    };
    plain(context.request, status, "Held call", &page)
}
