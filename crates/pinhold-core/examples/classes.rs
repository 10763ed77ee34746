//! Measures proposed classes against servers' own annotations, which are removed first.
//!
//! Usage: `classes FILE…`, each a saved `{"tools":[…]}`. It prints a line for each tool, and
//! then the totals on standard error.

use std::collections::BTreeMap;

use pinhold_core::classify::propose;
use pinhold_core::{Class, visible};
use pinhold_json::Value;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut totals: BTreeMap<&str, Vec<Class>> = BTreeMap::new();
    for file in std::env::args().skip(1) {
        let list = Value::parse(&std::fs::read(&file)?)?;
        let tools = list.get("tools").and_then(Value::as_array);
        for mut tool in tools
            .ok_or("expected a list under `tools`")?
            .iter()
            .cloned()
        {
            let hints = tool
                .as_object_mut()
                .and_then(|tool| tool.shift_remove("annotations"));
            let says =
                |hint| hints.as_ref().and_then(|hints| hints.get(hint)?.as_bool()) == Some(true);
            let marked = match (says("readOnlyHint"), says("destructiveHint")) {
                (true, _) => "read-only",
                (false, true) => "destructive",
                (false, false) => "neither",
            };
            let proposal = propose(&tool);
            let name = visible(tool.get("name").and_then(Value::as_str).unwrap_or_default());
            println!(
                "{file}\t{name}\t{marked}\t{}\t{}",
                proposal.class, proposal.reason
            );
            totals.entry(marked).or_default().push(proposal.class);
        }
    }
    for (marked, classes) in totals {
        eprint!("marked {marked}, {} tools:", classes.len());
        for class in Class::ALL {
            let count = classes
                .iter()
                .filter(|proposed| **proposed == *class)
                .count();
            eprint!(
                " {class} {count} ({:.1}%)",
                100.0 * count as f64 / classes.len() as f64
            );
        }
        eprintln!();
    }
    Ok(())
}
