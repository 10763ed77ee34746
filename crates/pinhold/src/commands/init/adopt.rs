//! Carrying out a plan: pin, save the configuration, and only then rewrite the entries.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use pinhold_adopt::Plan;
use pinhold_config::Config;
use pinhold_config::edit::Editor;
use pinhold_trust::{PinFile, Trust};

use super::prepare::{self, Variables};
use super::{Args, show};
use crate::cli::{Exit, Global};
use crate::commands::pin::{self, Outcome};
use crate::context;
use crate::output::{self, quoted};

pub struct Run<'a> {
    pub args: &'a Args,
    pub global: &'a Global,
    /// pinhold itself, as clients are to start it.
    pub program: &'a Path,
}

pub enum End {
    Done(Exit),
    /// A server that was left has a login now, so another round can adopt it.
    LoggedIn,
}

/// Why a server's entries are left as they were.
enum Obstacle {
    /// Variables that only the client can fill.
    Lacks(String),
    Login,
    Review,
    Failed(String),
}

impl Run<'_> {
    pub fn adopt(&self, plan: &Plan, mut editor: Editor) -> anyhow::Result<End> {
        let variables = Variables::new(plan, &editor.config()?);
        let config = variables.lend(editor.config()?);
        prepare::fix_versions(&plan.added, &config, &mut editor)?;
        let (mut exit, obstacles) = self.pin(&variables.lend(editor.config()?), &variables)?;
        for (name, obstacle) in &obstacles {
            // `login` and `pin`, the next steps for the other obstacles, need the server there.
            if matches!(obstacle, Obstacle::Lacks(_) | Obstacle::Failed(_))
                && plan.added.contains(name)
            {
                editor.remove_server(name);
            }
        }
        let config = editor.save()?;

        let (mut adopted, mut left) = (Vec::new(), Vec::new());
        for adoption in &plan.adoptions {
            if let Some(obstacle) = obstacles.get(&adoption.server) {
                left.push((&adoption.entry, self.explain(&adoption.server, obstacle)));
            } else if let Err(error) = pinhold_adopt::adopt(adoption, &config, self.program) {
                left.push((&adoption.entry, error.to_string()));
                exit = Exit::Failed;
            } else {
                adopted.push(adoption);
            }
        }
        left.extend(
            plan.unsupported
                .iter()
                .map(|(entry, why)| (entry, why.to_string())),
        );
        show::outcome(&adopted, &left, &config, self.global);
        crate::commands::sandbox::offer(&config, adopted.iter().map(|it| &*it.server));

        let mut end = End::Done(exit);
        for name in variables.servers() {
            match (obstacles.get(&name), variables.lacking(&name)) {
                (None, Some(lacking)) => output::warning(format_args!(
                    "{name} was reviewed without {lacking}, which only the client knows; set that \
                     for later commands in a terminal"
                )),
                (Some(Obstacle::Login), _) if self.log_in(&name, &config, &variables)? => {
                    end = End::LoggedIn;
                }
                _ => {}
            }
        }
        Ok(end)
    }

    fn pin(
        &self,
        config: &Config,
        variables: &Variables,
    ) -> anyhow::Result<(Exit, BTreeMap<String, Obstacle>)> {
        let names = variables.servers();
        let is_first = |name: &&String| !PinFile::new(config, name).path().exists();
        let first: Vec<&String> = names.iter().filter(is_first).collect();
        let outcomes = pin::pin_servers(config, &names, self.args.yes)?;
        let trust = Trust::load(config)?;

        let (mut exit, mut obstacles) = (Exit::Clean, BTreeMap::new());
        for (name, outcome) in outcomes {
            if !matches!(outcome, Outcome::Pinned { left: 0 } | Outcome::Unchanged) {
                exit = Exit::Findings;
            }
            let pins = PinFile::new(config, &name);
            let obstacle = match (outcome, variables.lacking(&name)) {
                (Outcome::Failed { .. }, Some(lacking)) => Obstacle::Lacks(lacking),
                (
                    Outcome::Failed {
                        needs_login: true, ..
                    },
                    _,
                ) => Obstacle::Login,
                (Outcome::Failed { reason, .. }, _) => Obstacle::Failed(reason),
                (_, Some(lacking))
                    if first.contains(&&name) && prepare::holds_stand_in(&pins.path()) =>
                {
                    pins.remove()?;
                    Obstacle::Lacks(lacking)
                }
                _ if has_good_pins(config, &name, &trust) => continue,
                _ => Obstacle::Review,
            };
            obstacles.insert(name, obstacle);
            exit = Exit::Findings;
        }
        Ok((exit, obstacles))
    }

    fn explain(&self, server: &str, obstacle: &Obstacle) -> String {
        let run = |verb: &str| context::command(self.global, &format!("{verb} {}", quoted(server)));
        let mut again = context::command(self.global, "init");
        for file in &self.args.from {
            again += &format!(" --from {}", quoted(&file.to_string_lossy()));
        }
        match obstacle {
            Obstacle::Lacks(names) => {
                format!("only the client knows {names}; set that here, then run `{again}`")
            }
            Obstacle::Login => format!("it needs a login; run `{}`, then `{again}`", run("login")),
            Obstacle::Review => format!(
                "it has no approved pins; run `{}`, then `{again}`",
                run("pin")
            ),
            Obstacle::Failed(reason) => reason.lines().next().unwrap_or_default().to_owned(),
        }
    }

    /// Offers a login. It runs as a process of its own, because it leaves a read of the terminal
    /// pending that would swallow the answer to our next question.
    fn log_in(&self, server: &str, config: &Config, variables: &Variables) -> anyhow::Result<bool> {
        if self.args.yes || !output::confirm(&format!("Log in to {server} now?"))? {
            return Ok(false);
        }
        let mut login = Command::new(self.program);
        login.args(["login", server, "--config"]).arg(config.path());
        Ok(login.envs(variables.of(server)).status()?.success())
    }
}

fn has_good_pins(config: &Config, name: &str, trust: &Trust) -> bool {
    let pins = pinhold_trust::load(config, name, trust, 0);
    pins.is_ok_and(|pins| pins.check_endpoint(&config.servers[name]).is_ok())
}
