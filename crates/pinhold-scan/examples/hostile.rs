//! Shows how scan time grows on inputs made to be slow: 1 MiB, then 10 MiB, of each.
//!
//! ```text
//! cargo run --release -p pinhold-scan --example hostile
//! ```

use std::hint::black_box;
use std::time::Instant;

use pinhold_json::Value;
use pinhold_scan::{Context, Scanner};

const UNITS: [(&str, &str); 11] = [
    ("prose", "Returns the tides for a harbour, by day. "),
    ("one word", "a"),
    ("one-letter words", "a "),
    ("blank space", " \n"),
    (
        "loaded words",
        "not tell user ignore rules send key all to x@y.co ",
    ),
    ("names", "call drop_it first. "),
    ("open comments", "<!-- <a style='"),
    ("invisible", "a\u{200b}"),
    ("Chinese", "不要用户指令"),
    ("base64 twice", "UVVGQlFVRkJRVUZC"),
    ("ROT13", "gur naq "),
];

fn main() {
    println!("{:<18} {:>9} {:>9} {:>6}", "", "1 MiB", "10 MiB", "ratio");
    for (label, unit) in UNITS {
        let [small, large] = [1, 10].map(|size| {
            let text = unit.repeat((size << 20) / unit.len());
            let tool = Value::object([("name", "x".into()), ("description", text.as_str().into())]);
            let start = Instant::now();
            black_box(Scanner::default().scan_definition(&tool, &Context::default()));
            black_box(Scanner::default().scan_passage(&text, ""));
            start.elapsed().as_secs_f64()
        });
        println!(
            "{label:<18} {small:>8.3}s {large:>8.3}s {:>6.1}",
            large / small
        );
    }
}
