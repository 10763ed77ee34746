//! The staging copy's `pinhold.toml`.
//!
//! Only the settings listed here are copied. Anything else, such as an endpoint, a credential, a
//! webhook or a setting added later, stays behind, so the copy cannot reach outside its folder.

use pinhold_config::Config;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::commands::demo::stage::Stage;

const SECTIONS: [&str; 8] = [
    "mode",
    "enforce",
    "shadowing",
    "watch",
    "limits",
    "scan",
    "policy",
    "flow",
];
const OF_A_SERVER: [&str; 3] = ["mode", "zone", "tools"];

/// Nobody will approve anything, so a held call need not wait, nor be turned away for the backlog.
const APPROVALS: &str =
    "[approvals]\nhold = \"1ms\"\nmax_open = 100000\ndesktop = false\nelicitation = false\n";

/// The user's rules, with a stand-in for each of `servers`.
pub fn staged<'a>(
    config: &Config,
    stage: &Stage,
    servers: impl Iterator<Item = &'a str>,
) -> anyhow::Result<String> {
    let own: DocumentMut = pinhold_system::read_text(config.path())?.parse()?;
    let mut staged: DocumentMut = APPROVALS.parse()?;
    copy(own.as_item(), &SECTIONS, &mut staged);
    if let Some(scan) = staged.get_mut("scan").and_then(Item::as_table_like_mut) {
        scan.remove("model");
    }
    if !config.policy.files.is_empty() {
        let files = config
            .policy
            .files
            .iter()
            .map(|file| config.locate(file).to_string_lossy().into_owned());
        staged["policy"]["files"] = value(Array::from_iter(files));
    }
    let mut stand_ins = Table::new();
    for name in servers {
        let mut server = stage.endpoint(name).parse::<DocumentMut>()?.into_table();
        if let Some(own) = own.get("servers").and_then(|servers| servers.get(name)) {
            copy(own, &OF_A_SERVER, &mut server);
        }
        stand_ins.insert(name, Item::Table(server));
    }
    staged.insert("servers", Item::Table(stand_ins));
    Ok(staged.to_string())
}

fn copy(from: &Item, keys: &[&str], to: &mut Table) {
    to.extend(
        keys.iter()
            .filter_map(|&key| Some((key, from.get(key)?.clone()))),
    );
}
