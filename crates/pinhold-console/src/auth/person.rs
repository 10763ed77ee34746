//! Who is logged in, and what they may do.
//!
//! A person from the identity provider is judged by the running configuration at each request, so
//! taking a name out of it takes effect at once.

use std::fmt;
use std::str::FromStr;

use pinhold_config::Console;
use serde::{Deserialize, Serialize};

/// What a login may do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads everything.
    Viewer,
    /// Decides held calls.
    Approver,
    /// Settles drift, and blocks and unblocks servers.
    Admin,
}

impl Role {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Approver => "approver",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Role {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        [Self::Viewer, Self::Approver, Self::Admin]
            .into_iter()
            .find(|role| role.as_str() == word)
            .ok_or("expected viewer, approver or admin")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Person {
    /// Someone who ran `pinhold dashboard`, under their account's name.
    Local {
        name: String,
        role: Role,
    },
    Oidc(Identity),
}

/// What the identity provider said.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub subject: String,
    pub email: Option<String>,
    pub email_verified: bool,
    pub groups: Vec<String>,
}

impl Person {
    /// The name that the evidence records.
    pub fn name(&self) -> String {
        match self {
            Self::Local { name, .. } => name.clone(),
            Self::Oidc(identity) => match &identity.email {
                Some(email) if identity.email_verified => email.clone(),
                _ => format!("sub:{}", identity.subject),
            },
        }
    }

    pub fn role(&self, settings: &Console) -> Option<Role> {
        let identity = match self {
            Self::Local { role, .. } => return Some(*role),
            Self::Oidc(identity) => identity,
        };
        let oidc = settings.oidc.as_ref()?;
        // Some providers let people type any address into their profile.
        let is_named = |entry: &String| identity.is(entry, identity.email_verified);
        [
            (Role::Admin, &oidc.admins),
            (Role::Approver, &oidc.approvers),
            (Role::Viewer, &oidc.viewers),
        ]
        .into_iter()
        .find_map(|(role, entries)| entries.iter().any(is_named).then_some(role))
    }

    /// Whether `agent` acts for this person. An unverified address counts, as this only forbids.
    pub fn owns(&self, agent: &str, settings: &Console) -> bool {
        let mut owners = settings.owners.iter();
        let mut listed = |is_named: &dyn Fn(&str) -> bool| {
            owners.any(|(owner, agents)| is_named(owner) && agents.iter().any(|it| it == agent))
        };
        match self {
            Self::Local { name, .. } => listed(&|owner| owner == name),
            Self::Oidc(identity) => {
                let is_self = identity.has_email(agent) || identity.subject == agent;
                is_self || listed(&|owner| identity.is(owner, true))
            }
        }
    }
}

impl Identity {
    fn is(&self, entry: &str, trust_email: bool) -> bool {
        if let Some(subject) = entry.strip_prefix("sub:") {
            self.subject == subject
        } else if let Some(group) = entry.strip_prefix("group:") {
            self.groups.iter().any(|it| it == group)
        } else {
            trust_email && self.has_email(entry)
        }
    }

    fn has_email(&self, address: &str) -> bool {
        let email = self.email.as_ref();
        email.is_some_and(|email| email.eq_ignore_ascii_case(address))
    }
}

#[cfg(test)]
mod tests {
    use pinhold_config::Config;

    use super::*;

    fn settings() -> Console {
        let text = r#"
            [console.owners]
            "ada@example.com" = ["ada-bot"]
            [console.oidc]
            issuer = "https://id.example.com"
            client_id = "pinhold"
            viewers = ["group:staff"]
            approvers = ["Ada@example.com"]
            admins = ["sub:1"]
        "#;
        Config::parse(text, "pinhold.toml".as_ref())
            .unwrap()
            .console
    }

    fn person(subject: &str, email: &str, email_verified: bool, groups: &[&str]) -> Person {
        Person::Oidc(Identity {
            subject: subject.into(),
            email: Some(email.into()),
            email_verified,
            groups: groups.iter().map(|it| (*it).into()).collect(),
        })
    }

    #[test]
    fn the_highest_role_that_names_a_person_is_theirs() {
        for (person, role) in [
            (
                person("1", "x@example.com", true, &["staff"]),
                Some(Role::Admin),
            ),
            (
                person("2", "ada@example.com", true, &[]),
                Some(Role::Approver),
            ),
            (
                person("3", "ada@example.com", false, &["staff"]),
                Some(Role::Viewer),
            ),
            (person("4", "sub:1", true, &["Staff"]), None),
        ] {
            assert_eq!(person.role(&settings()), role, "{person:?}");
        }
    }

    #[test]
    fn a_person_owns_their_listed_agents_and_their_namesake() {
        let ada = person("2", "ada@example.com", false, &[]);
        assert!(ada.owns("ada-bot", &settings()));
        assert!(ada.owns("ADA@example.com", &settings()));
        assert!(!ada.owns("bob-bot", &settings()));
    }
}
