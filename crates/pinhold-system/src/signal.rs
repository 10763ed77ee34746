//! Signals that stop or reload pinhold.
