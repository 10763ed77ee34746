//! `[console]`: who may use the dashboard.

use super::prelude::*;

/// The dashboard's logins.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Console {
    /// How long a login lasts.
    pub session: Time,
    /// An SSH key with which admins can accept a changed tool in the console.
    pub signing_key: Option<ConfigPath>,
    /// The bearer token that `/metrics` asks for. Without one, only this machine may read them.
    pub metrics_token: Option<Template>,
    /// The agents that each person runs. Nobody approves their own agent's call.
    pub owners: BTreeMap<String, Vec<String>>,
    pub oidc: Option<Oidc>,
}

/// Login with OpenID Connect. People are named by email address, `sub:ID` or `group:NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// The provider's address.
    pub issuer: Template,
    /// The console's client id.
    pub client_id: Template,
    /// Its secret.
    pub client_secret: Option<Template>,
    /// Scopes to ask for besides `openid`.
    #[serde(default = "scopes")]
    pub scopes: Vec<String>,
    /// The claim that lists a person's groups.
    #[serde(default = "groups_claim")]
    pub groups_claim: String,
    /// Who may look.
    #[serde(default)]
    pub viewers: Vec<String>,
    /// Who may also decide held calls.
    #[serde(default)]
    pub approvers: Vec<String>,
    /// Who may also release and accept changed tools, and block.
    #[serde(default)]
    pub admins: Vec<String>,
}

fn scopes() -> Vec<String> {
    vec!["email".into(), "profile".into()]
}

fn groups_claim() -> String {
    "groups".into()
}

impl Default for Console {
    fn default() -> Self {
        Self {
            session: Time::hours(12),
            signing_key: None,
            metrics_token: None,
            owners: BTreeMap::new(),
            oidc: None,
        }
    }
}

impl Console {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        some_time("session", self.session)?;
        web_address("issuer", self.oidc.as_ref().map(|oidc| &oidc.issuer))
            .map_err(Problem::under("oidc"))
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.session = self.session.min(new.session);
        for (owner, agents) in &new.owners {
            let owned = self.owners.entry(owner.clone()).or_default();
            owned.retain(|agent| !agents.contains(agent));
            owned.extend_from_slice(agents);
        }
        if new.oidc.is_none()
            && let Some(running) = &mut self.oidc
        {
            // The table itself stays, or approval links would stop asking for a login.
            for role in [
                &mut running.viewers,
                &mut running.approvers,
                &mut running.admins,
            ] {
                role.clear();
            }
        }
        if let (Some(running), Some(new)) = (&mut self.oidc, &new.oidc) {
            only_remove(&mut running.viewers, &new.viewers);
            only_remove(&mut running.approvers, &new.approvers);
            only_remove(&mut running.admins, &new.admins);
        }
    }
}
