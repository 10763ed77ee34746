//! Takes messages from the outbox and sends them.

use std::time::Duration;

use pinhold_core::visible;
use pinhold_store::{Delivery, Error, Message, State};

use crate::alerts::Alert;
use crate::channels::{Channel, Failure, Subject};
use crate::notifier::{Notifier, print_line, text};

pub(crate) const AT_ONCE: u32 = 16;
const ATTEMPT: Duration = Duration::from_secs(12);
/// Longer than an attempt, so that no two processes send one message.
const LEASE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(250);

impl Notifier {
    /// Sends the outbox's messages as they fall due, whichever process queued them. Never ends.
    pub async fn run(self) {
        let mut changes = self.0.store.watch();
        loop {
            let seen = changes.borrow_and_update().activity;
            let wait = self.send_due().await.unwrap_or(Some(4 * PAUSE));
            let change = async { changes.wait_for(|now| now.activity != seen).await.is_ok() };
            match wait {
                Some(wait) => drop(tokio::time::timeout(wait.max(PAUSE), change).await),
                None => drop(change.await),
            }
        }
    }

    /// Gives what is due two seconds to go out. The rest waits for the next gateway.
    pub async fn flush(&self) {
        let finish = async {
            let _ = self.send_due().await;
            let _ = self.0.sending.acquire_many(AT_ONCE).await;
        };
        let _ = tokio::time::timeout(Duration::from_secs(2), finish).await;
    }

    /// Starts sending what is due, and returns how long it is until more may be.
    async fn send_due(&self) -> Result<Option<Duration>, Error> {
        let store = &self.0.store;
        let wait = store.next_delivery().await?;
        if wait != Some(Duration::ZERO) {
            return Ok(wait);
        }
        let free = std::iter::from_fn(|| self.0.sending.clone().try_acquire_owned().ok());
        let permits: Vec<_> = free.collect();
        let deliveries = store.lease_deliveries(permits.len(), LEASE).await?;
        for (delivery, permit) in deliveries.into_iter().zip(permits) {
            let notifier = self.clone();
            tokio::spawn(async move {
                // If the store cannot note the result, the lease runs out and it is tried again.
                let _ = notifier.deliver(&delivery).await;
                drop(permit);
            });
        }
        store.next_delivery().await
    }

    async fn deliver(&self, delivery: &Delivery) -> Result<(), Error> {
        let attempt = tokio::time::timeout(ATTEMPT, self.attempt(delivery)).await;
        let late = |_| Err(String::from("no answer in time").into());
        let Err(Failure { cause, wait }) = attempt.unwrap_or_else(late) else {
            return self.0.store.delivered(delivery).await;
        };
        let (channel, cause) = (&delivery.outgoing.channel, pinhold_secrets::mask(&cause));
        // A machine without a desktop will not have one in a minute, and needs no warning.
        let retry = channel != Channel::Desktop.name();
        if retry && delivery.attempt == 1 {
            let cause = visible(&cause);
            print_line(&format!(
                "pinhold: cannot send by {channel}, and will retry: {cause}"
            ));
        }
        self.0
            .store
            .undelivered(delivery, &cause, retry.then_some(wait))
            .await
    }

    async fn attempt(&self, delivery: &Delivery) -> Result<(), Failure> {
        let subject = match &delivery.outgoing.message {
            Message::Alert(alert) => {
                Subject::Alert(serde_json::from_value::<Alert>(alert.clone()).map_err(text)?)
            }
            Message::Request(id) => match self.0.store.approval(id).await {
                Ok(approval) if approval.request.state == State::Pending => Subject::Request {
                    masked: approval.masked_arguments.unwrap_or_default(),
                    request: Box::new(approval.request),
                },
                Ok(_) | Err(Error::NoRequest(_)) => return Ok(()),
                Err(error) => return Err(error.to_string().into()),
            },
        };
        self.send(delivery, &subject).await
    }
}
