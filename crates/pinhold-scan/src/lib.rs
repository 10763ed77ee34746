//! pinhold's scanner for poisoned definitions and results.
