//! pinhold's state: quarantine, approvals, flow marks and evidence.
