//! pinhold's one seam to the operating system.
