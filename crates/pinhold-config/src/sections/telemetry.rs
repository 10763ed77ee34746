//! `[telemetry]`: traces and logs for an OpenTelemetry collector.

use super::prelude::*;

/// OpenTelemetry export. Nothing is sent without an endpoint.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Telemetry {
    /// The collector's OTLP/HTTP address.
    pub otlp_endpoint: Option<Template>,
    /// Headers for the collector.
    pub otlp_headers: BTreeMap<String, Template>,
    /// The `service.name` of what is sent.
    pub service_name: String,
    /// The share of calls that are traced, from 0 to 1.
    pub sample_ratio: f64,
}

impl Default for Telemetry {
    fn default() -> Self {
        Self {
            otlp_endpoint: None,
            otlp_headers: BTreeMap::new(),
            service_name: "pinhold".into(),
            sample_ratio: 1.0,
        }
    }
}

impl Telemetry {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        if !(0.0..=1.0).contains(&self.sample_ratio) {
            let next = "write a number from 0 to 1";
            return Err(Problem::new(&["sample_ratio"], "is out of range", next));
        }
        web_address("otlp_endpoint", self.otlp_endpoint.as_ref())
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.sample_ratio = self.sample_ratio.max(new.sample_ratio);
    }
}
