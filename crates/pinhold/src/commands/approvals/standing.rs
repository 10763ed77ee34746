//! Listing and ending what outlasts one call: grants, allowed credentials and zone marks.

use anyhow::bail;
use pinhold_core::visible;
use pinhold_store::State;
use serde_json::json;

use super::show::until;
use super::{Desk, complete};
use crate::cli::Format;
use crate::output;

impl Desk {
    pub(super) async fn grants(&self) -> anyhow::Result<()> {
        let grants = self.store.grants().await?;
        let credentials = self.store.allowances().await?;
        let zones = self.store.zone_marks(None).await?;
        if self.format == Format::Json {
            let all = json!({"grants": grants, "credentials": credentials, "zone_marks": zones});
            return output::json(&all);
        }
        let mut rows = Vec::new();
        for grant in grants {
            let what = format!("{} may call {}:{}", grant.agent, grant.server, grant.tool);
            rows.push([grant.id, until(grant.expires), grant.by, what]);
        }
        for allowed in credentials {
            let what = format!("{} may go to {}", allowed.description, allowed.server);
            rows.push([allowed.id, "for good".into(), allowed.by, what]);
        }
        for mark in zones {
            let what = format!(
                "{} has read from private server {}",
                mark.agent, mark.server
            );
            rows.push(["-".into(), until(mark.expires), "-".into(), what]);
        }
        if rows.is_empty() {
            anstream::println!("There are no grants, allowed credentials or zone marks.");
            return Ok(());
        }
        for cell in rows.as_flattened_mut() {
            *cell = visible(cell).to_string();
        }
        output::table(["ID", "LASTS", "BY", "WHAT"], &rows);
        Ok(())
    }

    pub(super) async fn revoke(&self, id: &str) -> anyhow::Result<()> {
        let grants = self.store.grants().await?.into_iter().map(|it| it.id);
        let allowed = self.store.allowances().await?.into_iter().map(|it| it.id);
        let requests = self.store.recent_requests(usize::MAX).await?.into_iter();
        let unused = requests
            .filter(|it| it.state == State::Approved)
            .map(|it| it.id);
        let list = self.command("grants", "");
        let id = match complete(id, grants.chain(allowed).chain(unused), &list)? {
            Some(id) if self.store.revoke(&id, &pinhold_system::user_name()).await? => id,
            _ => bail!(
                "nothing with the id `{}` is in force; `{list}` shows what is",
                visible(id)
            ),
        };
        self.tell(&json!({ "revoked": id }), &format!("Revoked {id}."))
    }

    pub(super) async fn clear_zones(&self, agent: &str) -> anyhow::Result<()> {
        let by = pinhold_system::user_name();
        let cleared = self.store.clear_zone_marks(agent, &by).await?;
        let marks = output::count(cleared as usize, "zone mark");
        let news = format!("Cleared {marks} of agent {}.", visible(agent));
        self.tell(&json!({ "cleared": cleared }), &news)
    }

    fn tell(&self, json: &serde_json::Value, text: &str) -> anyhow::Result<()> {
        match self.format {
            Format::Json => output::json(json)?,
            Format::Text => anstream::println!("{text}"),
        }
        Ok(())
    }
}
