//! Tasks, between peers of one era. A task is known only to the client whose call created it,
//! though the server's connection may serve others too.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use pinhold_mcp::server::{Client, Reply, Request, Scope};
use pinhold_mcp::upstream::{Fault, Outgoing};
use pinhold_mcp::{Message, Payload, RpcError, Shape};

use crate::Gateway;
use crate::link::Link;
use crate::pipeline::{Line, Passage, Refusal, Subject, warning};

/// For each client. Past this, its oldest is forgotten.
const MOST_TASKS: usize = 1024;
const LONGEST_ID: usize = 1024;

type Owner = (Scope, Option<u64>);

#[derive(Default)]
pub struct Tasks(Mutex<HashMap<Owner, HashMap<String, Task>>>);

#[derive(Clone)]
struct Task {
    server: Arc<str>,
    link: Weak<Link>,
    client: Weak<Client>,
    created: Instant,
}

fn owner_of(client: &Client) -> Owner {
    (client.scope.clone(), client.session)
}

impl Tasks {
    /// The client to tell about a task's status.
    pub fn owner(&self, link: &Arc<Link>, id: &str) -> Option<Arc<Client>> {
        let all = self.0.lock();
        let mut same_id = all.values().filter_map(|tasks| tasks.get(id));
        same_id
            .find(|task| task.link.as_ptr() == Arc::as_ptr(link))?
            .client
            .upgrade()
    }

    pub fn forget(&self, client: &Client) {
        self.0.lock().remove(&owner_of(client));
    }
}

/// Remembers the task that a tool call's result announces, if it does.
pub fn note(
    passage: &Passage,
    request: &Request,
    link: &Arc<Link>,
    result: &Message,
) -> Result<(), Refusal> {
    let Some(id) = result
        .get("task")
        .or(result.body())
        .and_then(|task| task.get("taskId")?.as_str())
    else {
        return Ok(());
    };
    let (client, server) = (request.client(), passage.slot.name.clone());
    let mut all = passage.gateway.tasks.0.lock();
    let tasks = all.entry(owner_of(client)).or_default();
    if id.len() > LONGEST_ID || tasks.get(&*id).is_some_and(|other| other.server != server) {
        return Err(
            Fault::Malformed("its task id is too long, or is another server's".into()).into(),
        );
    }
    if tasks.len() >= MOST_TASKS {
        let oldest = tasks.values().map(|task| task.created).min();
        tasks.retain(|_, task| Some(task.created) != oldest);
    }
    let (link, client) = (Arc::downgrade(link), Arc::downgrade(client));
    tasks.insert(
        id.into_owned(),
        Task {
            server,
            link,
            client,
            created: Instant::now(),
        },
    );
    Ok(())
}

pub async fn relay(gateway: Arc<Gateway>, request: Request) -> Reply {
    let (id, client) = (
        request.message.text("taskId").unwrap_or_default(),
        request.client(),
    );
    let task = gateway
        .tasks
        .0
        .lock()
        .get(&owner_of(client))
        .and_then(|tasks| tasks.get(&*id).cloned());
    let passage = task
        .as_ref()
        .and_then(|task| Passage::of(&gateway, &task.server, &client.scope.agent));
    let (task, passage) = task
        .zip(passage)
        .ok_or_else(|| RpcError::invalid_params("Task not found"))?;
    let passing = async {
        let subject = Subject {
            name: Some(&id),
            ..Subject::default()
        };
        passage
            .pass(&request, task.line(&passage, client).await?, subject)
            .await
    };
    passing
        .await
        .unwrap_or_else(|refusal| Err(passage.refuse(&request, &refusal)))
}

/// A server's own list could hold other clients' tasks, so this client's are asked for one by one.
pub async fn list(gateway: Arc<Gateway>, request: Request) -> Reply {
    let client = request.client();
    let mut tasks: Vec<_> = gateway
        .tasks
        .0
        .lock()
        .get(&owner_of(client))
        .cloned()
        .into_iter()
        .flatten()
        .collect();
    tasks.sort_by_key(|(_, task)| task.created);
    let mut states = Vec::new();
    for (id, task) in tasks {
        if let Some(passage) = Passage::of(&gateway, &task.server, &client.scope.agent) {
            states.extend(task.state(&passage, client, &id).await);
        }
    }
    Ok(Payload::object([("tasks", Payload::array(states))]))
}

impl Task {
    async fn line(&self, passage: &Passage, client: &Arc<Client>) -> Result<Line, Refusal> {
        passage.admit(None)?;
        let usual = passage.line(client).await?;
        match self
            .link
            .upgrade()
            .filter(|link| !Arc::ptr_eq(link, usual.link()) && !link.is_retired())
        {
            None => Ok(usual),
            Some(link) => {
                let ready = link
                    .ready(&passage.slot, &passage.world.config.watch)
                    .await?;
                Ok(Line::to(&usual.access, link, ready))
            }
        }
    }

    async fn state(&self, passage: &Passage, client: &Arc<Client>, id: &str) -> Option<Payload> {
        let line = self.line(passage, client).await.ok()?;
        let connection = &line.ready.live.connection;
        let asking = connection.request(
            connection.mint(),
            Outgoing::own("tasks/get", [("taskId", Payload::string(id))]),
        );
        let reply = tokio::time::timeout(passage.slot.server.start_timeout.get(), asking)
            .await
            .ok()?
            .ok()?;
        let flagged = passage.inspect(reply.body(), "").await.ok()?;
        let edits: Vec<_> = flagged
            .then(|| warning(reply.doc(), reply.body()))
            .into_iter()
            .collect();
        (reply.shape() == Shape::Result).then(|| reply.edited(&edits))
    }
}
