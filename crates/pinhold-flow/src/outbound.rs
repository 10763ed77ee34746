//! Messages to a server: which credentials and zones they would carry across.

use std::collections::{BTreeMap, HashSet};

use pinhold_config::Zone;
use pinhold_json::{Doc, MAX_DEPTH, Raw, Value};
use pinhold_secrets::{Hit, MASK, MIN_LENGTH, reveal};
use pinhold_store::{Mark, MarkHash};

use crate::{Error, Flow, configured, encodings::readings, inbound::FINDER, index::Index};

/// A reason why a message may not go to a server without a person's approval.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Crossing {
    /// It carries a credential.
    Credential {
        /// The keyed hash by which a person can allow it for good.
        mark: MarkHash,
        /// Such as `github-token` or `password`.
        kind: String,
        /// The server that it first came from. `None` if it came from none, and crosses only
        /// because the destination is public.
        origin: Option<String>,
    },
    /// The destination is public, and the agent has read from this private server.
    Zone { server: String },
}

impl Flow {
    /// Whether `message` can go to `server` with no further check. If not, ask
    /// [`crossings`](Self::crossings), which may still find none.
    #[must_use]
    pub fn is_clear(&self, server: &str, message: Raw<'_>) -> bool {
        let stamp = self.store.marks_stamp();
        let index = self.index.read();
        let mut clear = self.given.initialized()
            && self.zone(server) != Some(Zone::Public)
            && stamp.is_ok_and(|stamp| stamp == index.stamp);
        if clear {
            self.search(&index, message.bytes(), |mark| {
                clear &= self.belongs(mark, server)
            });
        }
        clear
    }

    /// What would cross if `agent` sent `message` to `server`, less the credentials that a person
    /// has allowed to go there. On an error the message must not be sent.
    pub async fn crossings(
        &self,
        server: &str,
        agent: &str,
        message: Raw<'_>,
    ) -> Result<Vec<Crossing>, Error> {
        self.prepare().await?;
        self.catch_up().await?;
        let public = self.zone(server) == Some(Zone::Public);
        let mut crossings = self.credentials(server, message.bytes(), public);
        if public {
            let read = self.store.zone_marks(Some(agent)).await?;
            crossings.extend(read.into_iter().map(|mark| Crossing::Zone {
                server: mark.server,
            }));
        }
        Ok(crossings)
    }

    pub(crate) fn credentials(&self, server: &str, json: &[u8], public: bool) -> Vec<Crossing> {
        let index = self.index.read();
        let mut carried = BTreeMap::new();
        self.search(&index, json, |mark| {
            if !self.belongs(mark, server) {
                let origin = || Some(configured::server_of(&mark.server).to_owned());
                carried
                    .entry(mark.hash)
                    .or_insert_with(|| (mark.kind.clone(), origin()));
            }
        });
        if public {
            let mut recognise = |text: &[u8]| {
                FINDER.search(text, |hit| {
                    if let Hit::Credential(found) = hit
                        && let Some(mark) = self.prints.mark(&found.secret(text), found.kind)
                        && !index
                            .get(&mark.hash)
                            .is_some_and(|mark| self.belongs(mark, server))
                    {
                        carried.entry(mark.hash).or_insert((mark.kind, None));
                    }
                });
            };
            recognise(&reveal(json));
            readings(json, MIN_LENGTH, &mut recognise);
        }
        let snapshot = self.store.snapshot();
        carried
            .into_iter()
            .filter(|(mark, _)| !snapshot.credential_allowed(mark, server))
            .map(|(mark, (kind, origin))| Crossing::Credential { mark, kind, origin })
            .collect()
    }

    /// `json` for a notification or the evidence: besides what [`pinhold_secrets::mask_json`]
    /// hides, marked credentials that travel bare or encoded are masked.
    pub fn mask(&self, json: &str) -> String {
        let index = self.index.read();
        let carries = |text: &str| {
            let mut carries = false;
            self.search(&index, text.as_bytes(), |_| carries = true);
            carries
        };
        // A mark does not say where its credential starts, so the whole word goes, or failing
        // that the whole text.
        let hide = |text: &str| {
            let words = text
                .split_inclusive(char::is_whitespace)
                .flat_map(|spaced| {
                    let (word, space) = spaced.split_at(spaced.trim_end().len());
                    [if carries(word) { MASK } else { word }, space]
                });
            Some(words.collect::<String>())
                .filter(|rest| !carries(rest))
                .unwrap_or(MASK.into())
        };
        let masked = pinhold_secrets::mask_json(json);
        if !carries(&masked) {
            return masked;
        }
        let Ok(doc) = Doc::parse(masked.clone().into(), MAX_DEPTH) else {
            return hide(&masked);
        };
        let (mut out, mut copied) = (String::new(), 0);
        let mut taken: HashSet<String> = doc.root().strings().map(|it| it.text().into()).collect();
        let leaves = doc
            .root()
            .descendants()
            .filter(|raw| !matches!(raw.bytes()[0], b'[' | b'{'));
        for leaf in leaves.filter(|leaf| carries(leaf.text())) {
            let place = doc.span(leaf).range();
            let mut hidden = Value::from(hide(&leaf.as_str().unwrap_or(MASK.into()))).to_string();
            if carries(&hidden) {
                hidden = Value::from(MASK).to_string();
            }
            // Two masked keys must not become one, or the JSON would no longer be strict.
            let is_key = masked[place.end..].starts_with(':');
            while is_key && !taken.insert(hidden.clone()) {
                hidden.insert_str(hidden.len() - 1, &format!(" {}", place.start));
            }
            out += &masked[copied..place.start];
            out += &hidden;
            copied = place.end;
        }
        out + &masked[copied..]
    }

    fn search<'a>(&self, index: &'a Index, json: &[u8], mut found: impl FnMut(&'a Mark)) {
        if index.len() > 0 {
            readings(json, index.shortest, &mut |text| {
                index.search(&self.prints, text, &mut found)
            });
        }
    }

    /// Whether `server` has this credential already, as its origin or from the configuration.
    fn belongs(&self, mark: &Mark, server: &str) -> bool {
        let given = self.given.get().and_then(|given| given.get(server));
        (mark.config == self.store.id() && configured::server_of(&mark.server) == server)
            || given.is_some_and(|given| given.contains(&mark.hash))
    }
}
