//! Strict JSON for pinhold: checked once, then read in place.
