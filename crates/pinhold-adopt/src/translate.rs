//! From a client's entry to a `[servers.NAME]` table, and to the entry that replaces it.
//!
//! Every `env` and header value, every placeholder and everything that looks private is kept in
//! the new entry's `env`, letter for letter, and the table names it by a variable.

use std::collections::BTreeSet;
use std::ops::Range;

use pinhold_config::{START_DIR, Template};
use pinhold_system::HOME_VARIABLE;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml_edit::{Array, InlineTable, Table, value};

use crate::document::{Action, Edit};
use crate::entry::{URL_KEYS, is_variable_name, pairs, strings};
use crate::{Entry, Unsupported, placeholder, private};

/// Text that went from the entry into a variable of its `env`.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Moved {
    pub variable: String,
    /// The JSON pointer, within the entry, of the string that it came from.
    pub pointer: String,
    pub range: Range<usize>,
}

pub(crate) struct Translation {
    pub settings: Table,
    pub moved: Vec<Moved>,
    /// Turns the entry into a stdio one, all but its program and arguments.
    pub edits: Vec<Edit>,
    /// Variables to add to the entry's `env`.
    pub added: Map<String, Value>,
}

pub(crate) fn translate(entry: &Entry) -> Result<Translation, Unsupported> {
    for key in [
        "headersHelper",
        "http_headers_helper",
        "authProviderType",
        "sandboxEnabled",
    ] {
        if !matches!(entry.value[key], Value::Null | Value::Bool(false)) {
            return Err(Unsupported::ClientOnly(key));
        }
    }
    let mut translator = Translator {
        entry,
        out: Translation {
            settings: Table::new(),
            moved: Vec::new(),
            edits: Vec::new(),
            added: Map::new(),
        },
    };
    match (entry.command(), entry.url_key()) {
        (Some(command), None) => translator.local(command)?,
        (None, Some(key)) => translator.remote(key)?,
        (Some(_), Some(_)) => return Err(Unsupported::Both),
        (None, None) => return Err(Unsupported::NoEndpoint),
    }
    Ok(translator.out)
}

struct Translator<'a> {
    entry: &'a Entry,
    out: Translation,
}

impl Translator<'_> {
    fn local(&mut self, command: &str) -> Result<(), Unsupported> {
        let (parent, program_key) = self.entry.launch_keys();
        let at = |key: &[&str]| pointer(&[parent, key].concat());
        let args = self.entry.args()?;

        let mut program = self.template(
            command,
            &at(&[program_key]),
            "command",
            private::named_values(command),
        );
        if program.contains(std::path::is_separator)
            && std::path::Path::new(&program).is_relative()
            && !program.starts_with(['$', '~'])
        {
            program = format!("${{{START_DIR}}}/{}", program.trim_start_matches("./"));
        }
        self.out.settings["command"] = value(program);

        let mut list = Array::new();
        for (index, (arg, ranges)) in args.iter().zip(private::in_arguments(&args)).enumerate() {
            let option = [Some(arg), index.checked_sub(1).map(|before| &args[before])];
            let option = option
                .into_iter()
                .flatten()
                .find(|word| word.starts_with("--"));
            let hint = option
                .and_then(|option| option.split('=').next())
                .filter(|name| name.len() < 24);
            let from = at(&["args", &index.to_string()]);
            list.push(self.template(arg, &from, hint.unwrap_or("value"), ranges));
        }
        if !list.is_empty() {
            self.out.settings["args"] = value(list);
        }

        let mut env = InlineTable::new();
        let own = self.entry.env()?;
        for (name, text) in &own {
            // These would change where pinhold itself keeps its files.
            let is_ours = name == HOME_VARIABLE || name.starts_with("PINHOLD_");
            let template = if is_ours || !is_variable_name(name) {
                let inside = [parent, &["env"]].concat();
                self.out
                    .edits
                    .push(Edit::new(&inside, name, Action::Remove));
                self.move_out(text, 0..text.len(), &at(&["env", name]), name)
            } else {
                format!("${{{name}}}")
            };
            env.insert(name, template.into());
        }
        for name in self.inherited(&args)? {
            env.get_or_insert(&name, format!("${{{name}:-}}"));
        }
        if !env.is_empty() {
            self.out.settings["env"] = value(env);
        }
        // The client starts pinhold where it used to start the server.
        self.out.settings["cwd"] = value(format!("${{{START_DIR}}}"));
        Ok(())
    }

    /// Variables that reach the server without being in the entry's `env`.
    fn inherited(&self, args: &[String]) -> Result<BTreeSet<String>, Unsupported> {
        let mut names = BTreeSet::from_iter(self.forwarded()?);
        names.extend(self.entry.env_file()?.into_iter().map(|(name, _)| name));
        let for_container = args
            .windows(2)
            .filter(|pair| matches!(&*pair[0], "-e" | "--env"));
        if args.iter().any(|arg| arg == "run") {
            names.extend(for_container.map(|pair| pair[1].clone()));
        }
        // Several clients hand on their whole environment, so these go on being handed on.
        names.extend(pinhold_system::network_variables().map(str::to_owned));
        names.retain(|name| is_variable_name(name));
        Ok(names)
    }

    /// The variables that Codex is told to hand on.
    fn forwarded(&self) -> Result<Vec<String>, Unsupported> {
        strings(&self.entry.value["env_vars"]).ok_or(Unsupported::Malformed("env_vars"))
    }

    fn remote(&mut self, url_key: &'static str) -> Result<(), Unsupported> {
        let entry = &self.entry.value;
        let url = entry[url_key].as_str().unwrap_or_default();
        let transport = entry["type"].as_str().or(entry["transport"].as_str());
        if url.starts_with("ws") || transport.is_some_and(|kind| kind.starts_with("ws")) {
            return Err(Unsupported::Transport);
        }
        let url = self.template(url, &pointer(&[url_key]), "url", private::in_text(url));
        self.out.settings["url"] = value(url);
        self.headers()?;
        if transport == Some("sse") {
            self.out.settings["protocol"] = value("sse");
        }
        self.oauth();

        let edits = &mut self.out.edits;
        let for_remotes = "command headers http_headers env_http_headers bearer_token_env_var \
                           oauth auth scopes oauth_resource";
        let gone = for_remotes
            .split_whitespace()
            .chain(URL_KEYS)
            .filter(|&key| key != url_key);
        edits.extend(gone.map(|key| Edit::new(&[], key, Action::Remove)));
        edits.push(Edit::new(&[], url_key, Action::Rename("command".into())));
        for key in ["type", "transport"]
            .into_iter()
            .filter(|&key| entry[key].is_string())
        {
            edits.push(Edit::new(&[], key, Action::Set("stdio".into())));
        }
        Ok(())
    }

    fn headers(&mut self) -> Result<(), Unsupported> {
        let entry = &self.entry.value;
        let read = |key: &'static str| pairs(&entry[key]).ok_or(Unsupported::Malformed(key));
        let mut headers = InlineTable::new();
        for key in ["headers", "http_headers"] {
            for (name, text) in read(key)? {
                let scheme = ["Bearer ", "Basic "]
                    .into_iter()
                    .find(|&scheme| text.starts_with(scheme));
                let scheme = scheme.unwrap_or_default();
                let from = pointer(&[key, &name]);
                let variable = self.move_out(&text, scheme.len()..text.len(), &from, &name);
                headers.insert(&name, format!("{scheme}{variable}").into());
            }
        }

        let bearer = entry["bearer_token_env_var"].as_str();
        let bearer = bearer.map(|variable| ("Authorization".into(), "Bearer ", variable.into()));
        let by_name = read("env_http_headers")?
            .into_iter()
            .map(|(name, variable)| (name, "", variable));
        let mut forwarded = self.forwarded()?;
        let already = forwarded.len();
        for (name, scheme, variable) in by_name.chain(bearer) {
            if !is_variable_name(&variable) || !private::in_text(&variable).is_empty() {
                // People paste the token itself where the name of its variable belongs.
                return Err(Unsupported::Malformed(
                    "bearer_token_env_var` or `env_http_headers",
                ));
            }
            headers.insert(&name, format!("{scheme}${{{variable}}}").into());
            forwarded.push(variable);
        }
        if forwarded.len() > already {
            self.out
                .edits
                .push(Edit::new(&[], "env_vars", Action::Set(forwarded.into())));
        }
        if !headers.is_empty() {
            self.out.settings["headers"] = value(headers);
        }
        Ok(())
    }

    fn oauth(&mut self) {
        let entry = &self.entry.value;
        let mut oauth = InlineTable::new();
        for (ours, section, theirs) in [
            ("client_id", "oauth", "clientId"),
            ("client_id", "auth", "CLIENT_ID"),
            ("client_secret", "oauth", "clientSecret"),
            ("client_secret", "auth", "CLIENT_SECRET"),
        ] {
            if let Some(text) = entry[section][theirs].as_str() {
                let secret = (ours == "client_secret").then_some(0..text.len());
                let from = pointer(&[section, theirs]);
                oauth.insert(
                    ours,
                    self.template(text, &from, ours, Vec::from_iter(secret))
                        .into(),
                );
            }
        }
        let scopes =
            [&entry["oauth"], &entry["auth"], entry].map(|table| strings(&table["scopes"]));
        if let Some(scopes) = scopes
            .into_iter()
            .flatten()
            .find(|scopes| !scopes.is_empty())
        {
            oauth.insert("scopes", Array::from_iter(scopes).into());
        }
        if let Some(port) = entry["oauth"]["callbackPort"].as_i64() {
            oauth.insert("redirect_port", port.into());
        }
        if !oauth.is_empty() {
            self.out.settings["oauth"] = value(oauth);
        }
    }

    /// `text` for `pinhold.toml`: its placeholders and its `private` ranges become variables.
    fn template(
        &mut self,
        text: &str,
        from: &str,
        hint: &str,
        private: Vec<Range<usize>>,
    ) -> String {
        let placeholders = placeholder::find(text, self.entry.file.client);
        let named = placeholders.into_iter().map(|(range, inside)| {
            let name = inside
                .split(":-")
                .next()
                .and_then(|name| name.rsplit(':').next());
            (range, name.filter(|name| name.len() < 24).unwrap_or(hint))
        });
        let mut cuts: Vec<_> = named
            .chain(private.into_iter().map(|range| (range, hint)))
            .collect();
        cuts.retain(|(range, _)| !range.is_empty());
        cuts.sort_by_key(|(range, _)| range.start);
        cuts.dedup_by(|(next, _), (kept, _)| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });

        let (mut out, mut done) = (String::new(), 0);
        for (mut range, hint) in cuts {
            // A `$` just before a variable would read as an escape.
            range.start = done + text[done..range.start].trim_end_matches('$').len();
            out += &portable(&text[done..range.start]);
            done = range.end;
            out += &self.move_out(text, range, from, hint);
        }
        out + &portable(&text[done..])
    }

    /// Keeps part of `text` in the entry's `env`, and returns the variable that stands for it.
    fn move_out(&mut self, text: &str, range: Range<usize>, from: &str, hint: &str) -> String {
        let stem = shout(&format!("{} {hint}", self.entry.name()));
        let is_free = |name: &String| {
            !self.out.added.contains_key(name) && self.entry.launch()["env"].get(name).is_none()
        };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|n| format!("{stem}_{n}")));
        let variable = names.find(is_free).unwrap_or_default();
        self.out
            .added
            .insert(variable.clone(), text[range.clone()].into());
        let template = format!("${{{variable}}}");
        self.out.moved.push(Moved {
            variable,
            pointer: from.to_owned(),
            range,
        });
        template
    }
}

/// Literal text, with this user's home folder as a variable so that the pins hold for others.
fn portable(text: &str) -> String {
    let literal = |text: &str| Template::literal(text).as_written().to_owned();
    let home = std::env::var(HOME_VARIABLE).unwrap_or_default();
    let parts = text.split_once(&home).filter(|(before, after)| {
        home.len() > 1
            && (before.is_empty() || before.ends_with('='))
            && (after.is_empty() || after.starts_with(std::path::is_separator))
    });
    match parts {
        Some((before, after)) => {
            format!("{}${{{HOME_VARIABLE}}}{}", literal(before), literal(after))
        }
        None => literal(text),
    }
}

/// `my server workspaceFolder` as `MY_SERVER_WORKSPACE_FOLDER`.
fn shout(words: &str) -> String {
    let mut name = String::new();
    let mut previous = ' ';
    for c in words.chars() {
        let starts_word =
            !previous.is_ascii_alphanumeric() || previous.is_lowercase() && c.is_uppercase();
        if c.is_ascii_alphanumeric() {
            if starts_word && !name.is_empty() {
                name.push('_');
            }
            name.push(c.to_ascii_uppercase());
        }
        previous = c;
    }
    let is_usable = is_variable_name(&name) && name.contains('_') && !name.starts_with("PINHOLD_");
    if is_usable {
        name
    } else {
        format!("MCP_{name}")
    }
}

fn pointer(key: &[&str]) -> String {
    let mut pointer = String::new();
    for part in key {
        pinhold_json::pointer::push(&mut pointer, part);
    }
    pointer
}
