//! Times the strict check and flow control on one thread. Each figure is the least of many runs.
//!
//! `cargo run --release -p pinhold-flow --example speed -- [TEXT FILE]…`
//!
//! Each file becomes a further result, cut or repeated to 1 MiB.

use std::{
    error::Error,
    hint::black_box,
    time::{Duration, Instant},
};

use pinhold_config::Config;
use pinhold_flow::Flow;
use pinhold_json::{Doc, Value};
use pinhold_store::{Options, Store};

const MIB: usize = 1 << 20;
const LINE: &str =
    "2027-01-02 12:00:00 INFO the \"quick\" brown fox jumps over the lazy dog, again and again.\n";
const CONFIG: &str = "servers.a = { command = 'a', env.API_KEY = 'mango4517tree' }
                      servers.b = { command = 'b' }";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let config = Config::parse(CONFIG, &home.path().join("pinhold.toml"))?;
    let flow = Flow::new(
        Store::open(Options::new(home.path(), "speed")).await?,
        &config,
    );
    flow.crossings("b", "agent", Doc::parse("{}".into(), 1)?.root())
        .await?;

    let mut texts = vec![
        ("small".to_owned(), "The user is Ada Lovelace.".to_owned()),
        ("1 MiB of log lines".to_owned(), fill(LINE)),
    ];
    for path in std::env::args().skip(1) {
        let text = fill(&std::fs::read_to_string(&path)?);
        texts.push((path, text));
    }
    println!("{:>10} {:>10} {:>10}", "check", "inspect", "outgoing");
    for (name, text) in texts {
        let content = format!(r#"[{{"type":"text","text":{}}}]"#, Value::from(text));
        let json = format!(r#"{{"jsonrpc":"2.0","id":1234,"result":{{"content":{content}}}}}"#);
        let doc = Doc::parse(json.into(), 64)?;
        let result = doc.root().get("result").ok_or("no result")?;
        let repeats = (100_000 / doc.bytes().len()).max(1) as u32;
        println!(
            "{:>10.2?} {:>10.2?} {:>10.2?}  {name}",
            least(repeats, || Doc::parse(doc.bytes().clone(), 64)),
            least(repeats, || flow.inspect("b", result)),
            least(repeats, || flow.is_clear("b", result)),
        );
    }
    Ok(())
}

fn fill(text: &str) -> String {
    let text = text.repeat(MIB / text.len().max(1) + 1);
    text[..text.floor_char_boundary(MIB)].to_owned()
}

fn least<T>(repeats: u32, mut work: impl FnMut() -> T) -> Duration {
    let (begun, mut least) = (Instant::now(), Duration::MAX);
    while begun.elapsed() < Duration::from_millis(500) {
        let start = Instant::now();
        for _ in 0..repeats {
            black_box(work());
        }
        least = least.min(start.elapsed() / repeats);
    }
    least
}
