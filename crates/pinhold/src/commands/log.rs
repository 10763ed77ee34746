//! `pinhold log`: reads and verifies the evidence.

mod print;
mod verify;

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::ensure;
use jiff::Timestamp;
use pinhold_store::{Cursor, EntryKind, Filter, Store};

use crate::cli::{Exit, Format, Global, block_on};
use crate::context;

/// How many records a terminal gets unless told otherwise.
const SCREENFUL: usize = 50;
const PAGE: usize = 8192;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    which: Which,
    /// Only the last N records [default: 50 as text with no --since, or else all]
    #[arg(long, short = 'n', value_name = "N", global = true)]
    limit: Option<usize>,
    /// Keep printing records as they are written
    #[arg(long, short, global = true)]
    follow: bool,
    /// `json` prints one record a line
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Filters")]
struct Which {
    /// Any of call, refusal, signal, approval, control and notice
    #[arg(long, global = true, value_delimiter = ',')]
    kind: Vec<EntryKind>,
    /// Such as allowed, stripped, held or rejected
    #[arg(long, global = true)]
    decision: Option<String>,
    /// The agent's name
    #[arg(long, global = true)]
    agent: Option<String>,
    /// The server's name
    #[arg(long, global = true)]
    server: Option<String>,
    /// The tool's own name, without its server's
    #[arg(long, global = true)]
    tool: Option<String>,
    /// A signal's class or a refusal's reason, such as descriptor_drift
    #[arg(long, global = true)]
    reason: Option<String>,
    /// The id of an approval request
    #[arg(long, global = true, value_name = "ID")]
    request: Option<String>,
    /// Only what enforcing would have stopped
    #[arg(long, global = true)]
    would_stop: bool,
    /// Words that must each occur in the fields above
    #[arg(long, global = true, value_name = "WORDS")]
    search: Option<String>,
    /// A time ago such as 2h, or a date and time such as "2027-01-31 14:00"
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Likewise
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print every matching record as JSON Lines
    Export,
    /// Count what enforcing would have stopped
    Summary,
    /// Check that no record was edited, removed or reordered
    Verify {
        /// A file with checkpoint lines that were kept elsewhere, such as a gateway's saved output
        #[arg(long, value_name = "FILE")]
        checkpoints: Vec<PathBuf>,
    },
    /// Print signed checkpoints of the log as it stands, to keep elsewhere
    Checkpoint,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let (config, loaded) = context::load_or_locate(global)?;
    let narrowed = args.which != Which::default() || args.limit.is_some() || args.follow;
    ensure!(
        !(narrowed
            && matches!(
                args.action,
                Some(Action::Verify { .. } | Action::Checkpoint)
            )),
        "`verify` and `checkpoint` cover the whole log; leave out the filters, --limit and --follow"
    );
    // The log may hold records of a server that has since been removed.
    if let Some(Err(unknown)) = args
        .which
        .server
        .as_ref()
        .filter(|_| loaded)
        .map(|it| config.server(it))
    {
        crate::output::warning(unknown);
    }
    let result = block_on(async {
        let store = context::store(&config).await?;
        let (filter, limit, follow) = (args.which.filter(), args.limit, args.follow);
        match args.action {
            None => records(&store, &filter, limit, follow, args.format).await,
            Some(Action::Export) => records(&store, &filter, limit, follow, Format::Json).await,
            Some(Action::Summary) => print::summary(&store, filter, args.format).await,
            Some(Action::Verify { checkpoints }) => {
                verify::verify(&store, &checkpoints, args.format).await
            }
            Some(Action::Checkpoint) => verify::checkpoint(&store).await,
        }
    });
    // As with `pinhold log | head`.
    let reader_left = |error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe;
    match result {
        Err(error) if error.downcast_ref().is_some_and(reader_left) => Ok(Exit::Clean),
        result => result,
    }
}

async fn records(
    store: &Store,
    filter: &Filter,
    limit: Option<usize>,
    follow: bool,
    format: Format,
) -> anyhow::Result<Exit> {
    let brief = format == Format::Text && filter.since.is_none();
    let mut after = Cursor::START;
    if let Some(limit) = limit.or(brief.then_some(SCREENFUL)) {
        let page = store
            .records_before(filter, None, limit.saturating_add(1))
            .await?;
        if let Some(last_left_out) = page.records.get(limit) {
            after = last_left_out.id;
            if format == Format::Text && !follow {
                anstream::eprintln!("The last {limit} records; -n or --since gives more.");
            }
        }
    }
    let (mut changes, mut printed) = (store.watch(), false);
    loop {
        let seen = changes.borrow_and_update().evidence;
        let page = store.records_after(filter, after, PAGE).await?;
        print::records(&page.records, format)?;
        if let Some(last) = page.records.last() {
            (after, printed) = (last.id, true);
        }
        if page.next.is_none() {
            if !follow {
                break;
            }
            changes.wait_for(|now| now.evidence != seen).await?;
        }
    }
    if !printed && format == Format::Text {
        anstream::eprintln!("No records match.");
    }
    Ok(Exit::Clean)
}

impl Which {
    fn filter(self) -> Filter {
        Filter {
            kinds: self.kind,
            decision: self.decision,
            agent: self.agent,
            server: self.server,
            tool: self.tool,
            reason: self.reason,
            request: self.request,
            would_stop: self.would_stop,
            text: self.search,
            since: self.since,
            until: self.until,
        }
    }
}

/// A time without a zone is local, as the log's own are when printed.
fn moment(text: &str) -> Result<Timestamp, &'static str> {
    Filter::moment(text, jiff::tz::TimeZone::system())
        .ok_or(r#"write a time ago such as 2h, or a date such as "2027-01-31 14:00""#)
}
