//! Matches replies to requests where one stream carries them all.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::http::Poster;
use super::wire::{Transport, Wire};
use super::{Event, Fault, Options};
use crate::lines::Salvage;
use crate::message::minted;
use crate::{Message, Payload};

/// How many bytes of replies may wait for an exclusive client before the server is held up.
const UNTAKEN: u32 = 8 << 20;

type Delivery = (Result<Message, Fault>, Option<OwnedSemaphorePermit>);

pub(super) enum Sink {
    Pipe(mpsc::Sender<Payload>),
    Post(Box<Poster>),
}

pub(super) struct Mux {
    sink: Sink,
    /// `Err` once the stream has ended.
    waiting: Mutex<Result<HashMap<u64, oneshot::Sender<Delivery>>, Fault>>,
    untaken: Option<Arc<Semaphore>>,
}

impl Mux {
    pub fn wire(sink: Sink, options: &Options) -> Arc<Wire> {
        let untaken = options
            .exclusive
            .then(|| Arc::new(Semaphore::new(UNTAKEN as usize)));
        let mux = Mux {
            sink,
            waiting: Mutex::new(Ok(HashMap::new())),
            untaken,
        };
        Wire::new(Transport::Mux(mux), options)
    }

    pub async fn request(&self, id: u64, message: Payload) -> Result<Message, Fault> {
        let (sender, delivery) = oneshot::channel();
        match &mut *self.waiting.lock() {
            Ok(waiting) => waiting.insert(id, sender),
            Err(_) => return Err(Fault::Unsent),
        };
        let _forget = Forget(self, id);
        self.send(message).await?;
        delivery
            .await
            .map_or(Err(Fault::Broken), |(reply, _taken)| reply)
    }

    pub async fn send(&self, message: Payload) -> Result<(), Fault> {
        match &self.sink {
            Sink::Pipe(pipe) => pipe.send(message).await.map_err(|_| Fault::Unsent),
            Sink::Post(poster) => poster.post(message).await,
        }
    }

    fn waiter(&self, id: Option<u64>) -> Option<oneshot::Sender<Delivery>> {
        self.waiting.lock().as_mut().ok()?.remove(&id?)
    }
}

struct Forget<'a>(&'a Mux, u64);

impl Drop for Forget<'_> {
    fn drop(&mut self) {
        self.0.waiter(Some(self.1));
    }
}

/// The reading side, for the task that owns the stream.
impl Wire {
    fn mux(&self) -> Option<&Mux> {
        match &self.transport {
            Transport::Mux(mux) => Some(mux),
            Transport::Streamable(_) => None,
        }
    }

    /// Takes one line or event. What is not JSON-RPC, such as a banner, is passed over.
    pub async fn receive(self: &Arc<Self>, bytes: Bytes) {
        let size = u32::try_from(bytes.len()).map_or(UNTAKEN, |size| size.min(UNTAKEN));
        let message = match Message::parse(bytes.clone(), self.limits) {
            Ok(message) => message,
            Err(invalid) => return self.fail(&Salvage::of(&bytes), invalid.into()),
        };
        let Some(mux) = self.mux().filter(|_| message.is_reply()) else {
            return self.hear(message, None).await;
        };
        if let Some(waiter) = mux.waiter(message.id().and_then(minted)) {
            let room = match &mux.untaken {
                Some(untaken) => untaken.clone().acquire_many_owned(size).await.ok(),
                None => None,
            };
            _ = waiter.send((Ok(message), room));
        }
    }

    /// Fails the one request that an unusable message answers.
    pub fn fail(&self, salvage: &Salvage, fault: Fault) {
        if let Some(waiter) = self.mux().and_then(|mux| mux.waiter(salvage.reply_to())) {
            _ = waiter.send((Err(fault), None));
        }
    }

    /// Fails every request in flight, and all later ones.
    pub async fn end(&self, fault: Fault) {
        self.closed.cancel();
        if let Some(mux) = self.mux() {
            let waiting = std::mem::replace(&mut *mux.waiting.lock(), Err(fault.clone()));
            for waiter in waiting.into_iter().flat_map(HashMap::into_values) {
                _ = waiter.send((Err(fault.clone()), None));
            }
        }
        self.listener.clone().hear(Event::Closed).await;
    }

    /// Why the stream ended, if it has.
    pub fn cause_of_end(&self) -> Option<Fault> {
        self.mux()?.waiting.lock().as_ref().err().cloned()
    }
}
