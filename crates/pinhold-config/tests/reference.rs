//! The tables in `docs/configuration.md` are the schema's. `PINHOLD_UPDATE_DOCS=1` writes them again.

use std::fmt::Write;
use std::path::Path;

use pinhold_config::Config;
use serde_json::Value;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");

#[test]
fn the_reference_lists_every_setting() {
    let page = pinhold_system::read_text(Path::new(PAGE))
        .unwrap()
        .replace("\r\n", "\n");
    let (prose, written) = page.split_once("-->\n").unwrap();
    let schema = pinhold_config::schema();
    let mut tables = String::new();
    Reference {
        root: &schema,
        out: &mut tables,
    }
    .section("", "", &schema);
    if std::env::var_os("PINHOLD_UPDATE_DOCS").is_some() {
        pinhold_system::write_atomic(Path::new(PAGE), format!("{prose}-->\n{tables}").as_bytes())
            .unwrap();
    } else {
        let command = "PINHOLD_UPDATE_DOCS=1 cargo test -p pinhold-config --test reference";
        assert!(
            written == tables,
            "docs/configuration.md is out of date; run `{command}`"
        );
    }
}

#[test]
fn the_pages_example_loads() {
    let page = pinhold_system::read_text(Path::new(PAGE)).unwrap();
    let example = page
        .split("```toml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    assert_eq!(
        Config::parse(example, Path::new("f"))
            .unwrap()
            .servers
            .len(),
        2
    );
}

struct Reference<'a> {
    root: &'a Value,
    out: &'a mut String,
}

impl<'a> Reference<'a> {
    /// Writes the table of one section's own keys, and then those of the sections inside it.
    fn section(&mut self, key: &str, header: &str, schema: &'a Value) {
        if !header.is_empty() {
            writeln!(self.out, "\n### `{header}`").unwrap();
            if schema["description"].is_string() {
                writeln!(self.out, "\n{}", description(schema)).unwrap();
            }
        }
        self.out
            .push_str("\n| Key | Kind | Default | Meaning |\n|---|---|---|---|\n");
        let mut inner = Vec::new();
        for (name, property) in schema["properties"].as_object().unwrap() {
            let full = format!("{key}.{name}").trim_start_matches('.').to_owned();
            let (_, target) = self.follow(property);
            let (item, member) = (
                self.follow(&target["items"]).1,
                self.follow(&target["additionalProperties"]).1,
            );
            if target["properties"].is_object() {
                inner.push((format!("[{full}]"), full, target));
            } else if item["properties"].is_object() {
                inner.push((format!("[[{full}]]"), full, item));
            } else if member["properties"].is_object() {
                inner.push((format!("[{full}.NAME]"), format!("{full}.NAME"), member));
            } else {
                let is_required = schema["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&name.as_str().into()));
                let default = match &property["default"] {
                    _ if is_required => "required".to_owned(),
                    Value::Null => String::new(),
                    Value::Array(items) if items.is_empty() => String::new(),
                    Value::Object(members) if members.is_empty() => String::new(),
                    value => format!("`{value}`"),
                };
                let described = [property, target]
                    .into_iter()
                    .find(|it| it["description"].is_string());
                let meaning =
                    description(described.unwrap_or_else(|| panic!("{full} has no doc comment")));
                writeln!(
                    self.out,
                    "| `{name}` | {} | {default} | {meaning} |",
                    self.kind(property)
                )
                .unwrap();
            }
        }
        for (header, key, schema) in inner {
            self.section(&key, &header, schema);
        }
    }

    /// The definition behind references and `Option`s, with its name if it has one.
    fn follow(&self, schema: &'a Value) -> (&'a str, &'a Value) {
        if let Some(reference) = schema["$ref"].as_str() {
            let name = reference.rsplit('/').next().unwrap();
            return (name, &self.root["definitions"][name]);
        }
        let wrapped = schema["allOf"].get(0).or(schema["anyOf"].get(0));
        wrapped.map_or(("", schema), |inside| self.follow(inside))
    }

    fn kind(&self, schema: &'a Value) -> String {
        let (name, schema) = self.follow(schema);
        let variants = schema["oneOf"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([schema]);
        let choices: Vec<String> = variants
            .flat_map(|it| {
                it["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .chain(it.get("const"))
            })
            .filter_map(|choice| Some(format!("`{}`", choice.as_str()?)))
            .collect();
        let base = schema["type"].get(0).unwrap_or(&schema["type"]).as_str();
        match (name, base.unwrap_or("any")) {
            _ if !choices.is_empty() => choices.join(", "),
            ("Time" | "Size" | "Template" | "Glob", _) => name.to_lowercase(),
            ("ConfigPath", _) => "path".into(),
            (_, "array") => format!("list of {}", self.kind(&schema["items"])),
            (_, "object") => format!("table of {}", self.kind(&schema["additionalProperties"])),
            (_, "string") => "text".into(),
            (_, other) => other.into(),
        }
    }
}

fn description(schema: &Value) -> String {
    let words = schema["description"].as_str().unwrap().split_whitespace();
    words.collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
