//! A message in which a credential was seen cannot be handed on to another server, and masking
//! keeps JSON valid.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use pinhold_config::Config;
use pinhold_flow::Flow;
use pinhold_json::{Doc, Value};
use pinhold_store::{Options, Store};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

const CONFIG: &str = "flow.max_marks = 500
                      servers.a.command = 'a'
                      servers.b.command = 'b'";

static WORLD: LazyLock<(Runtime, Flow, TempDir)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let home = TempDir::new().unwrap();
    let config = Config::parse(CONFIG, &home.path().join("pinhold.toml")).unwrap();
    let store = runtime.block_on(Store::open(Options::new(home.path(), "fuzz")));
    (runtime, Flow::new(store.unwrap(), &config), home)
});

fuzz_target!(|text: &str| {
    let (runtime, flow, _) = &*WORLD;
    pinhold_secrets::mask_args(&text.split('\0').collect::<Vec<_>>());
    let doc = Doc::parse(text.to_owned().into(), 32)
        .unwrap_or_else(|_| Doc::parse(Value::from(text).to_string().into(), 1).unwrap());
    let seen = flow.inspect("a", doc.root());
    if seen.needs_marks() {
        let crossings = runtime.block_on(async {
            flow.mark("a", None, &seen).await?;
            flow.crossings("b", "agent", doc.root()).await
        });
        assert_ne!(crossings.unwrap(), []);
    }
    Doc::parse(flow.mask(doc.root().text()).into(), 32).unwrap();
});
