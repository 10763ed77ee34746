//! The limits on a guest's memory and CPU time.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tokio::io::{AsyncRead, ReadBuf, Stdin};
use wasmtime::{ResourceLimiter, format_err};

use crate::Error;

const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

/// One allowance for all of a guest's memories and tables together.
pub struct Memory {
    limit: usize,
    used: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    /// It stops the guest, since few say why they die when an allocation fails.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used <= self.limit {
            return Ok(true);
        }
        Err(format_err!(
            "it asked for more than its {} MiB of memory; raise `sandbox.memory` if it needs more",
            self.limit as f64 / f64::from(1 << 20)
        ))
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from))
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from).saturating_mul(size_of::<usize>()))
    }
}

/// Standard input, of which each read renews the guest's allowance of CPU time.
pub struct Input {
    stdin: Stdin,
    /// The CPU clock at the last read, in microseconds.
    renewed: Arc<AtomicU64>,
}

/// Starts the thread that ends the process once `limit` is used up. The guest's code needs no
/// checks of its own, and time spent in the host on its behalf counts too.
pub fn metered_input(limit: Duration) -> io::Result<Input> {
    let renewed = Arc::new(AtomicU64::new(cpu_clock()));
    let input = Input {
        stdin: tokio::io::stdin(),
        renewed: renewed.clone(),
    };
    std::thread::Builder::new().spawn(move || {
        let used = || Duration::from_micros(cpu_clock().saturating_sub(renewed.load(Relaxed)));
        while let Some(left) = limit.checked_sub(used()) {
            std::thread::sleep(left.max(SHORTEST_SLEEP));
        }
        let cause = format!(
            "it used {limit:?} of CPU time on one message; raise `sandbox.cpu` if it needs more"
        );
        eprintln!("\nerror: {}", Error::Stopped(cause));
        std::process::exit(1);
    })?;
    Ok(input)
}

fn cpu_clock() -> u64 {
    let time = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    time.unwrap_or_default().as_micros() as u64
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let polled = Pin::new(&mut self.stdin).poll_read(context, buffer);
        if buffer.filled().len() > before {
            self.renewed.store(cpu_clock(), Relaxed);
        }
        polled
    }
}
