//! Which records a search wants. The index narrows a search to batches; the records themselves
//! then decide.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use pinhold_config::Time;

use super::entry::{EntryKind, Event};
use crate::error::Result;
use crate::sql::{Param, ToParam, params};
use crate::time::MINUTE;
use crate::tx::Tx;

/// Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Any of these.
    pub kinds: Vec<EntryKind>,
    pub decision: Option<String>,
    pub agent: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub reason: Option<String>,
    pub request: Option<String>,
    /// Only what enforcing would have stopped.
    pub would_stop: bool,
    /// Words that must each occur, in any case, in the fields above.
    pub text: Option<String>,
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
}

/// A condition on `evidence_shapes`, whose placeholders start at `?4`.
pub(super) struct Condition {
    pub sql: String,
    values: Vec<String>,
}

impl Filter {
    /// Reads a `since` or an `until`: a length of time ago, or a time, in `zone` if it names none.
    pub fn moment(text: &str, zone: TimeZone) -> Option<Timestamp> {
        let text = text.trim();
        let ago = || {
            Timestamp::now()
                .checked_sub(text.parse::<Time>().ok()?.get())
                .ok()
        };
        let civil = || {
            Some(
                text.parse::<DateTime>()
                    .ok()?
                    .to_zoned_datetime(zone)
                    .ok()?
                    .timestamp(),
            )
        };
        text.parse().ok().or_else(civil).or_else(ago)
    }

    fn exact(&self) -> [(&'static str, Option<&str>); 6] {
        [
            ("decision", self.decision.as_deref()),
            ("agent", self.agent.as_deref()),
            ("server", self.server.as_deref()),
            ("tool", self.tool.as_deref()),
            ("reason", self.reason.as_deref()),
            ("request", self.request.as_deref()),
        ]
    }

    fn words(&self) -> impl Iterator<Item = String> {
        let words = self.text.iter().flat_map(|text| text.split_whitespace());
        words.map(str::to_lowercase)
    }

    pub(super) fn matches(&self, event: &Event) -> bool {
        let fields = [
            &event.decision,
            &event.agent,
            &event.server,
            &event.tool,
            &event.reason,
            &event.request,
        ];
        (self.kinds.is_empty() || self.kinds.contains(&event.kind))
            && (event.would_stop || !self.would_stop)
            && (self.exact().iter().zip(fields))
                .all(|((_, wanted), field)| wanted.is_none_or(|wanted| wanted == field))
            && self.words().all(|word| event.words().contains(&word))
    }

    /// Texts that a stored event's line must hold if it is to match, which spares parsing most.
    pub(super) fn needles(&self) -> Vec<String> {
        let exact = self.exact().into_iter().filter_map(|(_, wanted)| wanted);
        let quoted = exact.filter(|wanted| !wanted.is_empty());
        quoted
            .filter_map(|wanted| serde_json::to_string(wanted).ok())
            .collect()
    }

    pub(super) fn times(&self) -> std::ops::Range<i64> {
        self.since.map_or(0, |since| since.as_millisecond())
            ..self.until.map_or(i64::MAX, |until| until.as_millisecond())
    }

    /// The first and last batch that can hold a record of the right time.
    pub(super) fn batches(&self, tx: &mut Tx) -> Result<(i64, i64)> {
        if self.since.is_none() && self.until.is_none() {
            return Ok((0, i64::MAX));
        }
        let times = self.times();
        let sql = "SELECT MIN(first_batch), MAX(last_batch) FROM evidence_minutes
                   WHERE minute >= ?1 AND minute <= ?2";
        let row = tx.row(sql, params![times.start / MINUTE, times.end / MINUTE])?;
        row.map_or(Ok((0, 0)), |row| Ok((row.int(0)?, row.int(1)?)))
    }

    /// `None` if every shape matches.
    pub(super) fn condition(&self) -> Option<Condition> {
        let (mut terms, mut values) = (Vec::new(), Vec::new());
        for (column, wanted) in self.exact() {
            if let Some(wanted) = wanted {
                terms.push(format!("{column} = ?{}", values.len() + 4));
                values.push(wanted.to_owned());
            }
        }
        for word in self.words().take(16) {
            terms.push(format!("words LIKE ?{} ESCAPE '!'", values.len() + 4));
            let word = word
                .replace('!', "!!")
                .replace('%', "!%")
                .replace('_', "!_");
            values.push(format!("%{word}%"));
        }
        if !self.kinds.is_empty() {
            let kinds: Vec<_> = self.kinds.iter().map(|kind| format!("'{kind}'")).collect();
            terms.push(format!("kind IN ({})", kinds.join(", ")));
        }
        if self.would_stop {
            terms.push("would_stop = 1".into());
        }
        (!terms.is_empty()).then(|| Condition {
            sql: terms.join(" AND "),
            values,
        })
    }
}

impl Condition {
    pub fn always() -> Self {
        Self {
            sql: "1 = 1".into(),
            values: Vec::new(),
        }
    }

    pub fn params(&self, first: [i64; 3]) -> Vec<Param<'_>> {
        let values = self.values.iter().map(|value| Param::Text(value));
        first.into_iter().map(Param::Int).chain(values).collect()
    }
}
