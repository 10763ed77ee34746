//! The queue of held calls, standing permissions, and deciding with a login.

use askama::Template;
use pinhold_config::Time;
use pinhold_store::{Allowance, Grant, Request, State, Verdict};
use serde::Serialize;
use serde_json::json;

use super::Visit;
use super::call::Call;
use super::paging::Paging;
use crate::auth::Role;
use crate::filters;
use crate::problem::Problem;
use crate::reply::Reply;

const PAGE_SIZE: usize = 25;
const RECENT: usize = 20;
/// Longer arguments are read on the request's own page.
const MAX_LISTED_BYTES: usize = 4096;

#[derive(Template, Serialize)]
#[template(path = "approvals.html")]
struct Queue<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    /// Oldest first, so that a new one moves none of the others.
    pending: Vec<Held<'a>>,
    #[serde(flatten)]
    paging: Paging,
    grants: Vec<Grant>,
    allowances: Vec<Allowance>,
    recent: Vec<Request>,
}

#[derive(Template, Serialize)]
#[template(path = "held.html")]
struct Held<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    #[serde(flatten)]
    call: Call,
}

pub async fn list(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let store = visit.store;
    let mut waiting: Vec<_> = visit.pending.iter().collect();
    let paging = Paging::cut(&mut waiting, PAGE_SIZE, visit.request, "/approvals", &[])?;
    let mut pending = Vec::new();
    for request in waiting {
        let call = Call::new(store.approval(&request.id).await?, visit.is_approver());
        let call = call.in_list(MAX_LISTED_BYTES);
        pending.push(Held { visit, call });
    }
    let mut recent = store.recent_requests(RECENT + paging.total).await?;
    recent.retain(|request| request.state != State::Pending);
    recent.truncate(RECENT);
    let queue = Queue {
        visit,
        pending,
        paging,
        grants: store.grants().await?,
        allowances: store.allowances().await?,
        recent,
    };
    visit.show("Approvals", &queue)
}

pub async fn show(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    let call = Call::new(visit.store.approval(id).await?, visit.is_approver());
    visit.show("Held call", &Held { visit, call })
}

impl Held<'_> {
    /// Why this person cannot approve it, if they cannot.
    fn obstacle(&self) -> Option<String> {
        let allowed = (self.visit.login).may_approve(self.visit, &self.call.request.agent);
        allowed.err().map(|problem| problem.message)
    }
}

pub async fn approve(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    let agent = visit.store.approval(id).await?.request.agent;
    visit.login.may_approve(visit, &agent)?;
    let grant: Option<Time> = visit.request.parsed("for")?;
    let verdict = match (grant, visit.request.parsed("allow_credential")?) {
        (None, None | Some(false)) => Verdict::Approve,
        (None, Some(true)) => Verdict::AllowCredential,
        (Some(time), None | Some(false)) if !time.get().is_zero() => Verdict::Grant(time.get()),
        (Some(_), _) => {
            let message = "Give `for` with a time above zero, or `allow_credential`, or neither.";
            return Err(Problem::invalid(message));
        }
    };
    decide(visit, id, verdict).await
}

pub async fn reject(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    visit.login.require(Role::Approver)?;
    let note = visit.request.param("note").map(str::to_owned);
    decide(visit, id, Verdict::Reject(note)).await
}

async fn decide(visit: &Visit<'_>, id: &str, verdict: Verdict) -> Result<Reply, Problem> {
    let by = visit.login.person.name();
    visit.done(&visit.store.decide(id, verdict, &by).await?, "/approvals")
}

pub async fn revoke(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    visit.login.require(Role::Approver)?;
    if !visit.store.revoke(id, &visit.login.person.name()).await? {
        let message = "No grant, allowed credential or unused approval has that id.";
        return Err(Problem::conflict(message));
    }
    visit.done(&json!({"state": "revoked"}), "/approvals")
}
