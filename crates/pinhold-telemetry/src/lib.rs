//! pinhold's Prometheus metrics and OpenTelemetry export.
