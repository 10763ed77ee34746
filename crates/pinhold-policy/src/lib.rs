//! pinhold's checks on a call: schema, Rego policy, rate and self-protection.
