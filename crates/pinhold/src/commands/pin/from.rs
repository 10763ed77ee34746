//! `pin --from`: a file stands in for the server.

use std::path::Path;

use anyhow::Context as _;
use pinhold_core::review::{Inputs, Review};
use pinhold_core::{Manifest, Pins};
use pinhold_json::Value;

pub fn read(path: &Path, server: &str) -> anyhow::Result<Manifest> {
    let text = pinhold_system::read_text(path)?;
    let unusable = || format!("cannot pin `{server}` from {}", path.display());
    let file = Value::parse(text.as_bytes()).with_context(unusable)?;
    Manifest::read(&file, server).with_context(unusable)
}

/// Reviews what the file speaks of, and leaves the rest of the pins as it is.
pub fn review(manifest: &Manifest, inputs: Inputs<'_>) -> Review {
    let mut review = Review::new(Inputs {
        listings: std::slice::from_ref(&manifest.listing),
        ..inputs
    });
    let Pins {
        version,
        capabilities,
        ..
    } = inputs.current;
    review.version.clone_from(version);
    review.capabilities.clone_from(capabilities);
    let proposals = &mut review.proposals;
    proposals.retain(|proposal| manifest.kinds.contains(&proposal.kind));
    for proposal in proposals {
        proposal.partial = manifest.partial;
    }
    review
}
