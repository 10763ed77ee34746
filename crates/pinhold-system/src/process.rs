//! Child processes that never outlive pinhold.
