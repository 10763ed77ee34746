//! pinhold.toml: its settings, their defaults and its errors.
