//! pinhold's dashboard, JSON API and approval pages.
