//! The HTTP+SSE transport of 2024-11-05: one GET stream brings every reply, and its first event
//! says where to post.

use std::sync::Arc;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Uri};
use parking_lot::RwLock;

use super::streamable::{EVENT_STREAM, accepted, is_event_stream};
use super::{Origin, Response};
use crate::Payload;
use crate::sse::{Event, Events};
use crate::upstream::mux::{Mux, Sink};
use crate::upstream::wire::Wire;
use crate::upstream::{Fault, Options, Remote};

pub(in crate::upstream) struct Poster {
    origin: Origin,
    target: RwLock<Uri>,
}

impl Poster {
    pub async fn post(&self, message: Payload) -> Result<(), Fault> {
        let json = |headers: &mut HeaderMap| {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        };
        let posting = self.origin.fetch(Method::POST, &self.target, message, json);
        accepted(Box::pin(posting).await?).await
    }
}

pub(in crate::upstream) async fn old_sse(
    remote: Remote,
    options: &Options,
) -> Result<Arc<Wire>, Fault> {
    let origin = Origin::new(remote)?;
    let target = RwLock::new(origin.resolve(b"")?);
    let accept = |headers: &mut HeaderMap| {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
    };
    let mut response = origin
        .fetch(Method::GET, &target, Payload::default(), accept)
        .await?;
    if !is_event_stream(&response) {
        return Err(Fault::WrongEra(Box::new(Fault::Status(
            response.head.status,
        ))));
    }
    let mut events = Events::new(options.limits.message);
    let Some(Event::Endpoint(endpoint)) = next(&mut response, &mut events).await else {
        return Err(Fault::Malformed(
            "its event stream does not start with an `endpoint`".into(),
        ));
    };
    *target.write() = origin.resolve(&endpoint)?;

    let wire = Mux::wire(Sink::Post(Box::new(Poster { origin, target })), options);
    wire.tasks.spawn(read(wire.clone(), response, events));
    Ok(wire)
}

async fn read(wire: Arc<Wire>, mut response: Response, mut events: Events) {
    let reading = async {
        while let Some(event) = next(&mut response, &mut events).await {
            match event {
                Event::Message(bytes) => wire.receive(bytes).await,
                Event::TooLarge(salvage) => {
                    wire.fail(&salvage, Fault::TooLarge(wire.limits.message))
                }
                Event::Endpoint(_) => {}
            }
        }
    };
    wire.closed.run_until_cancelled(reading).await;
    wire.end(Fault::Broken).await;
}

async fn next(response: &mut Response, events: &mut Events) -> Option<Event> {
    loop {
        if let Some(event) = events.pop() {
            return Some(event);
        }
        events.feed(&response.piece().await?);
    }
}
