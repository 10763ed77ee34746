//! What a gateway tells the operator's monitoring: Prometheus [`Metrics`], and traces and logs
//! through an OTLP [`Exporter`].
//!
//! Neither can slow a call down or fail it, and neither is handed arguments or results.

mod identity;
mod metrics;
mod otlp;

pub use identity::{IdentityFigures, IdentityMetrics};
pub use metrics::{CONTENT_TYPE, Metrics, Outcome, PolicyDecision, ServerMetrics, ToolCounts};
pub use otlp::{Error, Exporter, Level, Span};
