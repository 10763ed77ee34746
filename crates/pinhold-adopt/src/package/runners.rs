//! Finding the package in each runner's command line.

use super::{Ecosystem, Package};

/// What must be known of a runner's options to step over them.
struct Syntax {
    /// Options whose value is the package.
    naming: &'static [&'static str],
    /// Whether an option is followed by its value.
    takes_value: fn(&str) -> bool,
}

const NPX: Syntax = Syntax {
    naming: &["-p", "--package"],
    takes_value: |option| {
        among(
            option,
            "-c --call -w --workspace --registry --cache --prefix --userconfig --loglevel \
             --node-options --shell --script-shell --before",
        )
    },
};

const UVX: Syntax = Syntax {
    naming: &["--from", "--spec"],
    takes_value: |option| {
        !among(
            option,
            "-q -qq -v -vv -n -U --quiet --verbose --isolated --no-cache --offline --refresh \
             --upgrade --reinstall --native-tls --system-certs --managed-python --compile-bytecode \
             --system-site-packages",
        ) && !option.starts_with("--no-")
    },
};

const DOCKER: Syntax = Syntax {
    naming: &[],
    takes_value: |option| match option.strip_prefix("--") {
        Some(long) => !among(
            long,
            "rm init interactive tty detach quiet privileged read-only publish-all sig-proxy \
             no-healthcheck oom-kill-disable replace disable-content-trust use-api-socket",
        ),
        // In a cluster such as `-ie`, only the last letter can be followed by a value.
        None => {
            option[1..]
                .trim_start_matches(['i', 't', 'd', 'q', 'P'])
                .len()
                == 1
        }
    },
};

fn among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

pub(super) fn find(command: &str, args: &[&str]) -> Option<Package> {
    let file = command.rsplit(['/', '\\']).next()?.to_ascii_lowercase();
    let runner = file.trim_end_matches(".exe").trim_end_matches(".cmd");
    let after = |words: &[&str]| {
        let found = args.windows(words.len()).position(|window| window == words);
        found.map(|at| at + words.len())
    };
    let (ecosystem, syntax, start) = match (runner, args) {
        ("cmd", ["/c" | "/C", inner, rest @ ..]) if !inner.starts_with("cmd") => {
            let package = find(inner, rest)?;
            return Some(Package {
                index: package.index + 2,
                ..package
            });
        }
        ("npx" | "bunx" | "pnpx", _) => (Ecosystem::Npm, NPX, 0),
        ("npm", ["exec" | "x", ..]) | ("pnpm" | "yarn", ["dlx", ..]) | ("bun", ["x", ..]) => {
            (Ecosystem::Npm, NPX, 1)
        }
        ("uvx", _) => (Ecosystem::PyPi, UVX, 0),
        ("uv", _) => (Ecosystem::PyPi, UVX, after(&["tool", "run"])?),
        ("pipx", ["run", ..]) => (Ecosystem::PyPi, UVX, 1),
        ("docker" | "podman" | "nerdctl", ["run", ..] | ["container", "run", ..]) => {
            (Ecosystem::Image, DOCKER, after(&["run"])?)
        }
        _ => return None,
    };
    let (index, prefix, by_option) = locate(args, start, &syntax)?;
    let spec = &args[index][prefix.len()..];
    let local_only = args[..index]
        .iter()
        .any(|arg| among(arg, "--no-install --no"));
    let is_path = spec.starts_with(['.', '/', '~']) || spec.contains('\\');
    if spec.is_empty() || local_only || is_path || spec.starts_with("file:") {
        return None;
    }
    let (ecosystem, name, requested) = split(ecosystem, spec);
    let plain_uvx = runner != "pipx" && !by_option && !name.contains('[');
    Some(Package {
        ecosystem,
        name: name.to_owned(),
        requested: requested.map(str::to_owned),
        index,
        prefix: prefix.to_owned(),
        joiner: if ecosystem == Ecosystem::PyPi && !plain_uvx {
            "=="
        } else {
            "@"
        },
        runner: runner.to_owned(),
        may_be_installed: ecosystem == Ecosystem::Npm && requested.is_none(),
    })
}

/// The argument that names the package, the option that shares it, and whether an option named it.
fn locate<'a>(args: &[&'a str], mut at: usize, syntax: &Syntax) -> Option<(usize, &'a str, bool)> {
    loop {
        let arg = *args.get(at)?;
        match arg.split_once('=') {
            _ if !arg.starts_with('-') => return Some((at, "", false)),
            Some((option, _)) if syntax.naming.contains(&option) => {
                return Some((at, &arg[..=option.len()], true));
            }
            None if syntax.naming.contains(&arg) => {
                return args.get(at + 1).map(|_| (at + 1, "", true));
            }
            None if arg != "--" && (syntax.takes_value)(arg) => at += 2,
            _ => at += 1,
        }
    }
}

fn split(ecosystem: Ecosystem, spec: &str) -> (Ecosystem, &str, Option<&str>) {
    let is_address = match ecosystem {
        Ecosystem::Npm => spec.contains(':') || spec.contains('/') && !spec.starts_with('@'),
        Ecosystem::PyPi => spec.contains(['/', ':']),
        _ => false,
    };
    if is_address {
        let commit = spec
            .rsplit(['#', '@'])
            .find(|part| super::is_exact(Ecosystem::Source, part));
        return (Ecosystem::Source, spec, commit);
    }
    let starts_version = |&(at, c): &(usize, char)| match ecosystem {
        Ecosystem::PyPi => "@=<>~! ".contains(c),
        _ => c == '@' && at > 0,
    };
    match spec.char_indices().find(starts_version) {
        Some((at, _)) => (
            ecosystem,
            &spec[..at],
            Some(spec[at..].trim().trim_start_matches('@')),
        ),
        None => (ecosystem, spec, None),
    }
}
