//! pinhold's pin files, signatures and keys.
//!
//! To read, get the [`Trust`] and call [`load`], which gives [`VerifiedPins`] or a [`Refusal`].
//! To write, open an [`Edit`] and commit it with a [`Signer`].

mod accept;
mod edit;
mod endpoint;
mod error;
mod folder;
mod git;
mod keys;
mod remote;
mod signer;
mod ssh;
mod verify;

pub use accept::{Acceptance, accept, pinned_names, settings_of};
pub use edit::{Edit, Saved};
pub use endpoint::endpoint_of;
pub use error::{Error, Reason, Refusal};
pub use folder::{Fingerprint, PinFile, fingerprint};
pub use git::{Revision, last_approved};
pub use keys::{Trust, TrustedKey};
pub use remote::{fetch, refresh};
pub use signer::Signer;
pub use verify::{Signed, VerifiedPins, load};
