//! `pinhold scan`: scans saved lists, each on its own.
//!
//! It reads no configuration and uses no network unless the command line names one. The public
//! submodules also serve `audit`, `pin` and `intake`.

mod list;
pub mod opinion;
pub mod sarif;

use std::path::{Path, PathBuf};

use anstream::{print, println};
use pinhold_core::visible;
use pinhold_scan::{Context, Finding, Scanner};
use serde_json::json;

use self::list::SavedList;
use super::pin::show;
use crate::cli::{Exit, Global, block_on};
use crate::context;
use crate::model::{Model, ModelArgs};
use crate::output::{self, BOLD, DIM, count};

#[derive(clap::Args)]
#[command(after_help = "Only an explicit --config brings in your [scan] settings.")]
pub struct Args {
    /// A JSON-RPC reply, {"tools":[...]} or a bare array; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

/// A finding, and where it was made.
struct Located<'a> {
    file: &'a Path,
    line: usize,
    tool: String,
    finding: Finding,
}

#[derive(Default)]
struct Report<'a> {
    definitions: usize,
    findings: Vec<Located<'a>>,
    /// Why some files could not be checked.
    failures: Vec<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = global
        .config
        .as_ref()
        .map(|_| context::load(global))
        .transpose()?;
    let scanner = config
        .as_ref()
        .map(|config| config.scan.scanner())
        .transpose()?;
    let scanner = scanner.unwrap_or_default();
    let model = match (args.model.model()?, &config) {
        (Some(model), _) => Some(model),
        (None, Some(config)) => Model::of(config)?,
        (None, None) => None,
    };
    let mut report = Report::default();
    for file in &args.files {
        // Exceptions name a server, and a saved list is usually named after its server.
        let server = file
            .file_stem()
            .filter(|_| config.is_some())
            .unwrap_or_default();
        if let Err(error) = report.scan(file, &server.to_string_lossy(), &scanner, model.as_ref()) {
            output::error(&error);
            report.failures.push(format!("{error:#}"));
        }
    }
    match args.format {
        Format::Text => report.print_text(),
        Format::Json => report.print_json()?,
        Format::Sarif => report.print_sarif()?,
    }
    Ok(if !report.failures.is_empty() {
        Exit::Failed
    } else if report
        .findings
        .iter()
        .any(|it| it.finding.severity.counts())
    {
        Exit::Findings
    } else {
        Exit::Clean
    })
}

impl<'a> Report<'a> {
    /// What the rules found is kept even if the model then fails.
    fn scan(
        &mut self,
        file: &'a Path,
        server: &str,
        scanner: &Scanner,
        model: Option<&Model>,
    ) -> anyhow::Result<()> {
        let list = SavedList::read(file)?;
        let entries = list.entries()?;
        let context = Context::new(server, entries.iter().map(|entry| &entry.name));
        let mut add = |entry: &list::Entry, finding: Finding| {
            let line = list.line_of(entry.raw, &finding.pointer);
            self.findings.push(Located {
                file,
                line,
                tool: entry.name.clone(),
                finding,
            });
        };
        self.definitions += entries.len();
        for entry in &entries {
            let definition = entry.raw.to_value_lossy();
            let findings = match definition.as_str() {
                Some(text) => scanner.scan_text(text, &context),
                None => scanner.scan_definition(&definition, &context),
            };
            findings.into_iter().for_each(|finding| add(entry, finding));
        }
        if let Some(model) = model {
            let definitions: Vec<_> = entries
                .iter()
                .map(|entry| entry.raw.to_value_lossy())
                .collect();
            let opinions = block_on(opinion::ask(model, scanner, server, &definitions))?;
            for (entry, opinion) in entries.iter().zip(opinions) {
                opinion.into_iter().for_each(|finding| add(entry, finding));
            }
        }
        Ok(())
    }

    fn print_text(&self) {
        let same_tool = |a: &Located, b: &Located| (a.file, &a.tool) == (b.file, &b.tool);
        for group in self.findings.chunk_by(same_tool) {
            let Located {
                file, line, tool, ..
            } = &group[0];
            let file = file.to_string_lossy();
            println!(
                "{BOLD}{}{BOLD:#} {DIM}{}:{line}{DIM:#}",
                visible(tool),
                visible(&file)
            );
            print!("{}", show::findings(group.iter().map(|it| &it.finding)));
        }
        let counted = self
            .findings
            .iter()
            .filter(|it| it.finding.severity.counts())
            .count();
        let unchecked = match self.failures.len() {
            0 => String::new(),
            files => format!("; {} could not be checked", count(files, "file")),
        };
        println!(
            "{} in {}{unchecked}.",
            count(counted, "finding"),
            count(self.definitions, "definition")
        );
    }

    fn print_json(&self) -> anyhow::Result<()> {
        let findings = self.findings.iter().map(
            |Located {
                 file,
                 line,
                 tool,
                 finding,
             }| {
                json!({
                    "file": file.to_string_lossy(),
                    "line": line,
                    "tool": tool,
                    "rule": finding.rule,
                    "severity": finding.severity,
                    "pointer": finding.pointer,
                    "excerpt": finding.excerpt,
                })
            },
        );
        let report = json!({"findings": Vec::from_iter(findings), "definitions": self.definitions, "errors": self.failures});
        output::json(&report)
    }

    fn print_sarif(&self) -> anyhow::Result<()> {
        let mut log = sarif::Log::default();
        for Located {
            file,
            line,
            tool,
            finding,
        } in &self.findings
        {
            log.add(sarif::Entry::of_finding(tool, finding), file, *line);
        }
        self.failures.iter().for_each(|failure| log.failed(failure));
        log.print()
    }
}
