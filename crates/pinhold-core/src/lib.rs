//! pinhold's definitions, hashes, diffs and verdicts, free of I/O.
