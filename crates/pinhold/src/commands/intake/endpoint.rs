//! What the configuration says about how a server is run or reached. No variable is expanded.

use pinhold_adopt::package::Package;
use pinhold_config::{Server, Template};
use url::Url;

use super::report::{Check, Status};
use crate::output::count;

/// Options that hand a container the host.
const UNCONFINING: [&str; 6] = [
    "--privileged",
    "docker.sock",
    "--network=host",
    "--net=host",
    "--pid=host",
    "--cap-add",
];

pub fn package(server: &Server) -> Check {
    let check = |status, summary| Check::new("Package version", status, summary);
    match Package::of(server) {
        Some(package) if package.is_floating() => {
            check(Status::Warning, "It floats, so any start may run new code. `pinhold pin --upgrade` fixes it at the newest version.").with([package.to_string()])
        }
        Some(package) => check(Status::Ok, "Fixed.").with([package.to_string()]),
        None if server.wasm.is_some() => check(Status::Ok, "Its pin holds the hash of its code."),
        None if server.url.is_some() => check(Status::Info, "It is hosted, so its maker can change its code at any time."),
        None => check(Status::Info, "It is a local program, whose version pinhold cannot tell."),
    }
}

pub fn transport(server: &Server) -> Check {
    let check = |status, summary: &str| Check::new("Transport and authentication", status, summary);
    let Some(written) = &server.url else {
        return check(
            Status::Ok,
            "A local process, over standard input and output.",
        );
    };
    let url = written
        .expand_with(|_| Some("variable".into()))
        .ok()
        .and_then(|url| Url::parse(&url).ok());
    let local = url.as_ref().is_some_and(pinhold_system::http::is_local);
    let (status, channel) = match url.as_ref().map(Url::scheme) {
        Some("https") => (Status::Ok, "HTTPS."),
        Some(_) if local => (Status::Ok, "Plain HTTP on this machine."),
        Some(_) => (
            Status::Critical,
            "Plain HTTP across a network: anyone on the path can read and change calls.",
        ),
        None => (
            Status::Info,
            "Its address comes from a variable; check that it is HTTPS.",
        ),
    };
    let proof = match (&server.oauth, server.headers.is_empty()) {
        (Some(_), _) => "It is reached with OAuth.",
        (None, false) => "It is sent fixed headers.",
        (None, true) => "No credential is configured; `pinhold login` may have stored one.",
    };
    let host = url
        .as_ref()
        .and_then(Url::host_str)
        .map(|host| format!("host: {host}"));
    let sampling = server
        .sampling
        .then(|| "it may send prompts to the client's model (sampling = true)".to_owned());
    check(status, &format!("{channel} {proof}"))
        .with(host)
        .with(sampling)
}

/// Names only: no value is ever part of a review.
pub fn variables(server: &Server) -> Check {
    let mut written_in = 0;
    let mut describe = |label: String, name: &str, value: &Template| {
        let from: Vec<_> = value.variables().collect();
        let secret = pinhold_secrets::mask_named(name, value.as_written()) != value.as_written();
        written_in += usize::from(secret);
        match (secret, from.is_empty()) {
            (true, _) => format!("{label} holds a credential that is written in the configuration"),
            (false, true) => format!("{label} has a fixed value"),
            (false, false) => format!("{label} comes from your {}", from.join(", ")),
        }
    };
    let mut given = Vec::new();
    for (noun, table) in [("variable", &server.env), ("header", &server.headers)] {
        given.extend(
            table
                .iter()
                .map(|(name, value)| describe(format!("{noun} {name}"), name, value)),
        );
    }
    let arguments: Vec<_> = server
        .args
        .iter()
        .chain(&server.url)
        .map(Template::as_written)
        .collect();
    let place = if server.url.is_some() {
        "its address"
    } else {
        "its command line"
    };
    let from = server
        .args
        .iter()
        .chain(&server.url)
        .flat_map(Template::variables);
    given.extend(from.map(|variable| format!("{place} is given your {variable}")));
    if pinhold_secrets::mask_args(&arguments) != arguments {
        written_in += 1;
        given.push(format!(
            "{place} holds a credential that is written in the configuration"
        ));
    }
    let (status, summary) = match (written_in, given.len()) {
        (0, 0) => (
            Status::Ok,
            "Nothing from your environment beyond the minimal base.".into(),
        ),
        (0, values) => (
            Status::Info,
            format!("It is given {}.", count(values, "value")),
        ),
        _ => (
            Status::Warning,
            "A credential is written in the configuration. Use `${NAME}` and set the variable."
                .into(),
        ),
    };
    Check::new("Variables it is given", status, summary).with(given)
}

pub fn confinement(server: &Server) -> Check {
    let check = |status, summary| Check::new("Confinement", status, summary);
    if let Some(sandbox) = server.confinement() {
        let paths = [("reads", &sandbox.read), ("writes", &sandbox.write)].map(|(verb, paths)| {
            paths
                .iter()
                .map(move |path| format!("it {verb} {}", path.as_written()))
        });
        let domains = sandbox
            .domains
            .iter()
            .map(|it| format!("it connects to {it}"));
        return check(Status::Ok, "It runs in pinhold's sandbox.")
            .with(paths.into_iter().flatten().chain(domains));
    }
    let Some(command) = &server.command else {
        return check(
            Status::Ok,
            "It runs elsewhere, and sees only what it is sent.",
        );
    };
    let program = std::path::Path::new(command.as_written())
        .file_stem()
        .unwrap_or_default();
    if !["docker", "podman", "nerdctl"]
        .iter()
        .any(|runner| program == *runner)
    {
        return check(
            Status::Info,
            "None: it runs with your access to files and the network.",
        );
    }
    let line = server
        .args
        .iter()
        .map(Template::as_written)
        .collect::<Vec<_>>()
        .join("=");
    let holes: Vec<_> = UNCONFINING
        .iter()
        .filter(|option| line.contains(*option))
        .map(|option| option.to_string())
        .collect();
    match holes.is_empty() {
        true => check(Status::Ok, "It runs in a container."),
        false => check(
            Status::Warning,
            "It runs in a container that is opened to the host.",
        )
        .with(holes),
    }
}
