//! pinhold's pin files, signatures and keys.
