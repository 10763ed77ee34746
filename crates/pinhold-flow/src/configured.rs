//! The credentials that a configuration gives to a server: in variables, headers, arguments and
//! its address.

use pinhold_config::{Config, Endpoint, Server, Template};
use pinhold_secrets::{Found, find, find_in_args, find_named};
use pinhold_store::NewMark;

use crate::fingerprint::Fingerprints;

/// No server's name has a slash.
const SUFFIX: &str = "/configuration";

/// The origin under which a server's configured credentials are stored. They have an allowance
/// of marks to themselves, so that nothing the server sends can push them out.
pub(crate) fn origin(server: &str) -> String {
    format!("{server}{SUFFIX}")
}

/// The server behind a stored origin.
pub(crate) fn server_of(origin: &str) -> &str {
    origin.strip_suffix(SUFFIX).unwrap_or(origin)
}

/// A value whose variable is not set here is left out: this process cannot give it to the
/// server, and the process that can will mark it.
pub(crate) fn marks(
    config: &Config,
    name: &str,
    server: &Server,
    prints: &Fingerprints,
) -> Vec<NewMark> {
    let mut marks = Vec::new();
    let mut keep = |text: &str, all: Vec<Found>| {
        let mark = |found: Found| prints.mark(&found.secret(text.as_bytes()), found.kind);
        marks.extend(all.into_iter().filter_map(mark));
    };
    let expand = |template: &Template| config.expand_for(name, "", template).unwrap_or_default();
    let (unnamed, named) = match server.endpoint() {
        Endpoint::Command { args, env, .. } => {
            let expanded: Vec<_> = args.iter().map(expand).collect();
            for (arg, found) in expanded.iter().zip(find_in_args(&expanded)) {
                keep(arg, found);
            }
            (args, env)
        }
        Endpoint::Url { url, headers } => {
            let expanded = expand(url);
            keep(&expanded, find(&expanded));
            // Hosted servers often put the token in the path.
            for segment in expanded.split(['/', '?', '&', '=']).skip(3) {
                keep(segment, find_named("token", segment));
            }
            (std::slice::from_ref(url), headers)
        }
    };
    for (key, template) in named {
        let value = expand(template);
        keep(&value, find_named(key, &value));
    }
    // `${CRM_TOKEN}` says that its value is secret, wherever it is put.
    for variable in unnamed
        .iter()
        .chain(named.values())
        .flat_map(Template::variables)
    {
        if let Ok(reference) = Template::try_from(format!("${{{variable}}}")) {
            let value = expand(&reference);
            keep(&value, find_named(variable, &value));
        }
    }
    marks
}
