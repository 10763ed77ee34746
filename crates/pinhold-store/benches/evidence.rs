//! What the log costs to write, and how fast it is searched: `cargo bench -p pinhold-store`.

use std::time::{Duration, Instant};

use pinhold_core::{Class, Digest};
use pinhold_store::{Cursor, Entry, EntryKind, Filter, Options, Store};
use rustix::time::{ClockId, clock_gettime};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const MILLION: usize = 1_000_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    for tools in [1, 100, 5000] {
        writing(tools).await?;
    }
    for per_batch in [8000, 1] {
        searching(per_batch).await?;
    }
    Ok(())
}

/// The process's CPU time, over all threads.
fn cpu() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("update_record_{n}")).collect()
}

fn call(tool: &str) -> Entry<'_> {
    Entry {
        agent: "local",
        server: "crm",
        tool,
        class: Some(Class::InternalWrite),
        pin_hash: Some(Digest::from_bytes([7; 32])),
        arguments: Some(br#"{"id":"c-1042","status":"closed","note":"Called back at noon."}"#),
        ..Entry::new(EntryKind::Call, "allowed")
    }
}

/// 40,000 calls a second for five seconds, spread evenly over `tools`.
async fn writing(tools: usize) -> Result {
    let home = tempfile::tempdir()?;
    let (store, names) = (
        Store::open(Options::new(home.path(), "bench")).await?,
        names(tools),
    );
    store.log().admit(&call("first")).await?;
    let mut ticks = tokio::time::interval(Duration::from_millis(10));
    let (calls, start) = (200_000, cpu());
    for (n, name) in names.iter().cycle().take(calls).enumerate() {
        if n % 400 == 0 {
            ticks.tick().await;
        }
        store.log().admit(&call(name)).await?;
    }
    store.close().await?;
    let each = (cpu() - start).as_secs_f64() * 1e6 / calls as f64;
    println!("writing, {tools:>4} tools: {each:.2} µs of CPU a call");
    Ok(())
}

/// A million records of 5,000 tools, written in a rush or one at a time.
async fn searching(per_batch: usize) -> Result {
    let home = tempfile::tempdir()?;
    let (options, names) = (Options::new(home.path(), "bench"), names(5000));
    let store = Store::open(options.clone()).await?;
    let (mut middle, start) = (None, cpu());
    for n in 0..MILLION {
        let entry = call(&names[n * 7919 % names.len()]);
        store.log().record(&Entry {
            kind: [EntryKind::Call, EntryKind::Refusal][usize::from(n % 101 == 0)],
            agent: if n == 1234 { "rare" } else { "local" },
            would_stop: n % 103 == 0,
            ..entry
        });
        if (n + 1) % per_batch == 0 {
            store.log().flush().await?;
        }
        middle = middle.or((n == MILLION / 2).then(jiff::Timestamp::now));
    }
    store.close().await?;
    let each = (cpu() - start).as_secs_f64();
    drop(store);
    let size = std::fs::metadata(home.path().join("state/bench/state.db"))?.len() >> 20;
    println!("\na million records, {per_batch} a write: {size} MiB, {each:.1} µs of CPU each");

    let store = timed("open", Store::open(options)).await?;
    let none = Filter::default;
    let text = |text: &str| Filter {
        text: Some(text.into()),
        ..none()
    };
    for (name, filter) in [
        ("newest 100", none()),
        (
            "a common kind",
            Filter {
                kinds: vec![EntryKind::Call],
                ..none()
            },
        ),
        (
            "refusals",
            Filter {
                kinds: vec![EntryKind::Refusal],
                ..none()
            },
        ),
        (
            "one tool",
            Filter {
                tool: Some(names[42].clone()),
                ..none()
            },
        ),
        (
            "one old record",
            Filter {
                agent: Some("rare".into()),
                ..none()
            },
        ),
        ("text", text("record_4242")),
        ("text not there", text("nothing")),
        (
            "before a time",
            Filter {
                until: middle,
                ..none()
            },
        ),
    ] {
        timed(name, store.records_before(&filter, None, 100)).await?;
    }
    let day = Duration::from_secs(86_400);
    timed(
        "chart",
        store.activity(jiff::Timestamp::now() - day, day / 96),
    )
    .await?;
    timed(
        "summary",
        store.tally(&Filter {
            would_stop: true,
            ..none()
        }),
    )
    .await?;
    timed(
        "export 10,000",
        store.records_after(&none(), Cursor::START, 10_000),
    )
    .await?;
    assert_eq!(timed("verify", store.verify(vec![])).await?.problems, []);
    Ok(())
}

async fn timed<T>(name: &str, work: impl Future<Output = T>) -> T {
    let (start, wall) = (cpu(), Instant::now());
    let value = work.await;
    let [cpu, wall] = [cpu() - start, wall.elapsed()].map(|time| time.as_secs_f64() * 1e3);
    println!("  {name:<16}{cpu:>8.1} ms of CPU {wall:>8.1} ms in all");
    value
}
