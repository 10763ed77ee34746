//! Accepts connections, and lets their requests finish when the listener stops.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Response;

/// Also how long an idle connection is kept: longer than clients and load balancers keep theirs,
/// so that they are the ones to close it.
const HEAD_TIME: Duration = Duration::from_secs(120);

/// Speaks HTTP on connections that [`serve`] accepted.
pub struct Connections(CancellationToken);

/// Runs `connected` for each connection until `stop`, then waits for the requests in flight.
pub async fn serve<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    stop: CancellationToken,
    connected: impl Fn(TcpStream, Connections) -> F,
) {
    let tasks = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
                _ = socket.set_nodelay(true);
                tasks.spawn(connected(socket, Connections(stop.child_token())));
            }
            // Out of file descriptors, as a rule. Connections that end will free some.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    drop(listener);
    tasks.close();
    tasks.wait().await;
}

impl Connections {
    pub async fn run<F: Future<Output = Response>>(
        self,
        io: impl AsyncRead + AsyncWrite + Unpin,
        respond: impl Fn(http::Request<Incoming>) -> F,
    ) {
        let service = service_fn(|request| {
            // Boxed, or hyper would keep room for it in every idle connection and open stream.
            futures_util::FutureExt::map(Box::pin(respond(request)), Ok::<_, Infallible>)
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(io), service));
        if self
            .0
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}
