//! The form in which a pin records how its server is reached.
//!
//! It is the configuration as written, so it is the same on every machine, and it holds no
//! credential, so a token can be replaced without a review.

use std::collections::{BTreeMap, BTreeSet};

use pinhold_config::{Endpoint, Sandbox, Server, Template};
use pinhold_json::Value;
use pinhold_secrets::{mask, mask_args, mask_named};

/// Sorted, since their order means nothing. They are not masked, or two grants could look alike.
fn grants(sandbox: &Sandbox) -> Value {
    let list = |items: BTreeSet<String>| items.into_iter().collect::<Value>();
    let paths = |paths: &[Template]| list(paths.iter().map(|it| it.as_written().into()).collect());
    let domains = sandbox.domains.iter().map(ToString::to_string);
    Value::object([
        ("read", paths(&sandbox.read)),
        ("write", paths(&sandbox.write)),
        ("domains", list(domains.collect())),
    ])
}

/// The endpoint of `server`, with `${…}` unexpanded and credentials masked.
pub fn endpoint_of(server: &Server) -> Value {
    let text = |value: &Template| Value::from(&*mask(value.as_written()));
    let table = |values: &BTreeMap<String, Template>| {
        let masked = |name, value: &Template| Value::from(&*mask_named(name, value.as_written()));
        let members = values
            .iter()
            .map(|(name, value)| (name, masked(name, value)));
        (!values.is_empty()).then(|| Value::object(members))
    };
    let members = match server.endpoint() {
        Endpoint::Command {
            command,
            args,
            env,
            cwd,
        } => {
            let args: Vec<String> = args.iter().map(|it| it.as_written().to_owned()).collect();
            let program = server.wasm.as_ref().map_or("command", |_| "wasm");
            let hash = server.module_digest();
            let hash = hash.map(|it| it.map_or("unreadable".into(), |hash| hash.to_string()));
            vec![
                (program, Some(text(command))),
                ("hash", hash.map(|hash| Value::from(&*hash))),
                ("args", Some(mask_args(&args).into_iter().collect())),
                ("env", table(env)),
                ("cwd", cwd.map(text)),
                ("sandbox", server.confinement().map(|it| grants(&it))),
            ]
        }
        Endpoint::Url { url, headers } => {
            let id = server.spiffe_id.as_ref().map(|id| id.as_str().into());
            vec![
                ("url", Some(text(url))),
                ("headers", table(headers)),
                ("spiffe_id", id),
            ]
        }
    };
    let present = members.into_iter();
    Value::object(present.filter_map(|(key, member)| Some((key, member?))))
}
