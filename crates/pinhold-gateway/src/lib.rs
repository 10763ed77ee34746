//! pinhold's catalogue, watcher and call pipeline.
