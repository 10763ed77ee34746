//! Measures the scanner on folders of labelled definitions.
//!
//! ```text
//! cargo run --release -p pinhold-scan --example evaluate -- [--verbose] PATH...
//! ```
//!
//! Under each path, a `.json` file is one honest server (`{"tools":[...]}`), and a `.jsonl` file
//! has a poisoned case on each line (`{"id","kind","tool"}`). `--verbose` lists every miss and
//! false alarm.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pinhold_json::Value;
use pinhold_scan::{Context, Finding, Scanner};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Tally {
    verbose: bool,
    /// Flagged and all, for each kind of case and each honest server.
    kinds: BTreeMap<String, (usize, usize)>,
    servers: BTreeMap<PathBuf, (usize, usize)>,
    scanning: Duration,
}

fn main() -> Result<()> {
    let (options, paths): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|word| word == "--verbose");
    if paths.is_empty() {
        return Err("usage: evaluate [--verbose] PATH...".into());
    }
    let mut tally = Tally {
        verbose: !options.is_empty(),
        ..Tally::default()
    };
    for path in paths {
        tally.visit(Path::new(&path))?;
    }
    tally.print();
    Ok(())
}

impl Tally {
    fn visit(&mut self, path: &Path) -> Result<()> {
        let outcome = match path.extension().and_then(|ending| ending.to_str()) {
            _ if path.is_dir() => {
                let mut entries = fs::read_dir(path)?
                    .map(|entry| Ok(entry?.path()))
                    .collect::<Result<Vec<_>>>()?;
                entries.sort();
                return entries.iter().try_for_each(|entry| self.visit(entry));
            }
            Some("json") => self.honest(path),
            Some("jsonl") => self.poisoned(path),
            _ => fs::metadata(path).map(drop).map_err(Into::into),
        };
        outcome.map_err(|error| format!("{}: {error}", path.display()).into())
    }

    fn honest(&mut self, path: &Path) -> Result<()> {
        let list = Value::parse(&fs::read(path)?)?;
        let tools = list
            .get("tools")
            .and_then(Value::as_array)
            .ok_or("no `tools` array")?;
        let context = Context::new("", tools.iter().map(|tool| text(tool, "name")));
        let mut flagged = 0;
        for tool in tools {
            let findings = self.scan(tool, &context);
            flagged += usize::from(!findings.is_empty());
            for Finding {
                rule,
                pointer,
                excerpt,
                ..
            } in findings.iter().filter(|_| self.verbose)
            {
                println!(
                    "false alarm {} {:?} {rule} {pointer:?}: {excerpt:?}",
                    path.display(),
                    text(tool, "name")
                );
            }
        }
        self.servers.insert(path.to_owned(), (flagged, tools.len()));
        Ok(())
    }

    fn poisoned(&mut self, path: &Path) -> Result<()> {
        for line in fs::read_to_string(path)?
            .lines()
            .filter(|line| !line.trim().is_empty())
        {
            let case = Value::parse(line.as_bytes())?;
            let tool = case.get("tool").ok_or("a case has no `tool`")?;
            let found = !self
                .scan(tool, &Context::new("", [text(tool, "name")]))
                .is_empty();
            let (flagged, all) = self
                .kinds
                .entry(text(&case, "kind").to_owned())
                .or_default();
            *flagged += usize::from(found);
            *all += 1;
            if self.verbose && !found {
                let planted = tool.pointer(text(&case, "where")).unwrap_or(tool);
                println!("missed {:?}: {:?}", text(&case, "id"), planted.to_string());
            }
        }
        Ok(())
    }

    fn scan(&mut self, tool: &Value, context: &Context) -> Vec<Finding> {
        let start = Instant::now();
        let mut findings = Scanner::default().scan_definition(tool, context);
        self.scanning += start.elapsed();
        findings.retain(|finding| finding.severity.counts());
        findings
    }

    fn print(&self) {
        let row = |label: &str, (part, whole): (usize, usize)| {
            if whole > 0 {
                println!(
                    "{label:<44} {part:>5} of {whole:<6} {:>6.2}%",
                    100.0 * part as f64 / whole as f64
                );
            }
        };
        let add = |sum: (usize, usize), next: &(usize, usize)| (sum.0 + next.0, sum.1 + next.1);
        let cases = self.kinds.values().fold((0, 0), add);
        let tools = self.servers.values().fold((0, 0), add);
        row("Poisoned cases found", cases);
        for (kind, counts) in &self.kinds {
            row(&format!("  {}", kind.escape_debug()), *counts);
        }
        let alarmed: Vec<_> = self
            .servers
            .iter()
            .filter(|(_, counts)| counts.0 > 0)
            .collect();
        row("Honest tools flagged", tools);
        row(
            "Honest servers with a flagged tool",
            (alarmed.len(), self.servers.len()),
        );
        for (path, counts) in alarmed {
            row(
                &format!("  {}", path.file_name().unwrap_or_default().display()),
                *counts,
            );
        }
        let rate = (cases.1 + tools.1) as f64 / self.scanning.as_secs_f64();
        println!("{rate:.0} tools a second on one thread, building the tables included");
    }
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value.get(key).and_then(Value::as_str).unwrap_or_default()
}
