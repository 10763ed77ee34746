//! pinhold's catalogue, watcher and call pipeline.

mod reach;

pub use reach::survey::{SurveyError, survey};
